name: cracklib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pytorch>=2.8 # conda picks a CUDA build only where there is an NVIDIA GPU
  - accelerate>=1.10
  - anywidget>=0.9
  - einops>=0.8
  - filelock>=3.13
  - ipywidgets>=8.1
  - joblib>=1.4
  - jupyterlab>=4.2
  - matplotlib-base>=3.9
  - numba>=0.61
  - numpy>=2.0
  - papermill>=2.6
  - pillow>=11.0
  - platformdirs>=4.0
  - pooch>=1.8
  - pydantic>=2.7
  - pywavelets>=1.6
  - safetensors>=0.5
  - scikit-image>=0.25
  - scipy>=1.13
  - tqdm>=4.66
  - pip
  - pip:
      - --editable .[test]
