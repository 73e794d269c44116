"""Write docs/results.md and the model cards from data/results: python -m scripts.write_results"""

from pathlib import Path

from cracklib import paths
from cracklib.data.catalogue import CATALOGUE, IMAGENET_TERMS
from cracklib.markdown import table
from cracklib.models import DEFAULT_MODEL
from cracklib.studies import load_results
from scripts.describe import SCORES, Result, budget, commands, datasets, score_cells
from scripts.validate import kinds_table
from scripts.write_studies import summary

PAGE = Path(__file__).parents[1] / "docs" / "results.md"
TEMPLATES = Path(__file__).parent / "templates"


def filled(template: str, **parts: str) -> str:
    return (TEMPLATES / template).read_text(encoding="utf-8").format(**parts)


def dataset_name(test: Result) -> str:
    return f"{test['dataset']} (a part)" if test["part"] else test["dataset"]


def card(name: str, result: Result) -> str:
    terms = [
        [f"`{each}`", CATALOGUE[each].terms if each in CATALOGUE else "MIT"]
        for each in datasets(result)
    ]
    if result["settings"].get("pretrained"):
        terms.append(["ImageNet", IMAGENET_TERMS])
    rows = [
        [
            *(dataset_name(test), test["split"], test["protocol"]),
            "" if test["scale"] == 1 else f"{test['scale']:g}",
            str(test["scores"]["pictures"]),
            *score_cells(test),
        ]
        for test in result["tests"]
    ]
    return filled(
        "card.md",
        name=name,
        network=result["settings"]["model"],
        terms=table(["Dataset", "Terms"], terms),
        commands=commands(result, name),
        budget=budget(result),
        scores=table(["Dataset", "List", "Protocol", "Scale", "Pictures", *SCORES.values()], rows),
        failures=filled("default-failures.md" if name == DEFAULT_MODEL else "failures.md"),
    )


def ranking(results: dict[str, Result], dataset: str, protocol: str) -> str:
    """Every model that was scored on this list, the best first."""
    measure = "miou" if protocol == "paper" else "f1"
    scored = [
        (title, result, test)
        for title, result in results.items()
        for test in result["tests"]
        if (test["dataset"], test["protocol"]) == (dataset, protocol)
    ]
    scored.sort(key=lambda each: -each[2]["scores"][measure])
    rows = [[title, budget(result), *score_cells(test)] for title, result, test in scored]
    return table(["Model", "Budget", *SCORES.values()], rows)


def scan_table(results: dict[str, Result]) -> str:
    keys = ("f1", "f1_stateless", "wide_recall", "wide_recall_stateless")
    rows = [
        [
            title,
            *(f"{each['scan'][key]:.3f}" for key in keys),
            f"{each['scan']['delta_spread']:.1f}",
        ]
        for title, each in results.items()
        if "scan" in each
    ]
    columns = ["F1", "Without the state", "Recall on wide cracks", "Without the state"]
    return table(["Model", *columns, "Spread of Δ"], rows)


def pages() -> dict[Path, str]:
    shipped, runs = (load_results(paths.RESULTS / kind) for kind in ("shipped", "runs"))
    results = {f"[**{name}**](../data/weights/{name}.md)": shipped[name] for name in shipped} | runs
    default, unet = (shipped[name]["kinds"] for name in (DEFAULT_MODEL, "unet"))
    kinds = {"Validation": default["val"], "Test": default["test"], "U-Net, test": unet["test"]}
    page = filled(
        "results.md",
        deepcrack=ranking(results, "deepcrack", "strict"),
        deepcrack_712=ranking(results, "deepcrack-712", "paper"),
        crackmap_712=ranking(results, "crackmap-712", "paper"),
        kinds=kinds_table(kinds),
        scans=scan_table(results),
        studies=summary(),
    )
    cards = {paths.WEIGHTS / f"{name}.md": card(name, result) for name, result in shipped.items()}
    return {PAGE: page, **cards}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
