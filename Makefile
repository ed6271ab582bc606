PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/texture-lightning fit --config configs/demo.yaml --trainer.default_root_dir checkpoints/demo
	$(BIN)/texture-lightning test --ckpt_path "$$(ls checkpoints/demo/*/best.ckpt | tail -n 1)"
	$(BIN)/texture-lightning compare --config configs/demo.yaml --only grey,glcm,lbp,recommended \
		--robustness 0 --out checkpoints/demo_report

# One thread a worker: the tests are many small jobs.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
