"""`python -m cracklib`, which is also how `accelerate launch` starts it."""

from cracklib.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
