name: Train with the papers' recipes

on:
  workflow_dispatch:
    inputs:
      model:
        description: Network
        type: choice
        options: [mixercseg, hfr-mamba, mixercseg-fast, hfr-mamba-tiny, unet]
      dataset:
        description: Dataset. Starting this downloads it, under its publisher's terms.
        type: choice
        options: [deepcrack-712, deepcrack, crackmap-712, crackmap]
      study:
        description: Ablation study for lesson 12; docs/studies.md lists them
        type: string
        default: mixer-pooling
      seed:
        description: Seed for lesson 11
        type: number
        default: 0

permissions:
  contents: read

jobs:
  paper:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 2880
    env:
      CRACKLIB_DEVICE: cuda # fail at once if torch sees no GPU
      MODEL: ${{ inputs.model }}
      DATASET: ${{ inputs.dataset }}
      STUDY: ${{ inputs.study }}
      SEED: ${{ inputs.seed }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: make install
      - run: .venv/bin/cracklib doctor
      - run: .venv/bin/cracklib data fetch "$DATASET"
      - name: Lesson 11
        run: >-
          .venv/bin/cracklib run 11 -p preset paper -p model "$MODEL" -p dataset "$DATASET"
          -p seed "$SEED" -p split test -p protocol paper
      - name: Lesson 12
        run: .venv/bin/cracklib run 12 -p preset paper -p study "$STUDY" -p dataset "$DATASET"
      # Not the executed notebooks: their figures show photos that may not be passed on.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ inputs.model }}-${{ inputs.dataset }}-${{ inputs.seed }}
          path: |
            runs/lesson-11/best.safetensors
            runs/lesson-11/run.json
            runs/lesson-12/results
