# Built by Zensical, the successor of Material for MkDocs: run `make docs`.
site_name: cyboost
site_description: scikit-learn's boosting and forests, with exact splits, many times faster

# A copy of the pages in the checkout's own layout, so that the same links work on a git host.
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false
  icon:
    logo: material/pine-tree
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: teal
      accent: teal
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
      accent: teal
      toggle: {icon: material/weather-sunny, name: Switch to light mode}
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
    - toc.follow
extra_css: [docs/site.css]

# Only syntax that a git host renders too.
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false  # reads the source, so nothing has to be compiled
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_", "!_$"]  # a class lists its fitted attributes in its docstring
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: README.md
  - Guide:
      - Models:
          - docs/gradient-boosting.md
          - docs/adaboost.md
          - docs/forests.md
      - Data:
          - docs/data.md
          - Groups: docs/groups.md
          - docs/rare-classes.md
      - Understanding a model:
          - Intervals: docs/uncertainty.md
          - docs/explanations.md
          - docs/plots.md
      - Deploying:
          - Saving: docs/saving.md
          - Conversion: docs/conversion.md
          - Dask: docs/dask.md
          - Limits: docs/limits.md
      - Coming from scikit-learn:
          - Differences: docs/differences.md
          - Patching: docs/patching.md
  - Reference:
      - Overview: docs/reference/index.md
      - Boosting:
          - docs/reference/GradientBoostingClassifier.md
          - docs/reference/GradientBoostingRegressor.md
          - docs/reference/AdaBoostClassifier.md
          - docs/reference/AdaBoostRegressor.md
      - Forests:
          - docs/reference/RandomForestClassifier.md
          - docs/reference/RandomForestRegressor.md
          - docs/reference/ExtraTreesClassifier.md
          - docs/reference/ExtraTreesRegressor.md
      - Trees:
          - docs/reference/DecisionTreeClassifier.md
          - docs/reference/DecisionTreeRegressor.md
          - docs/reference/ExtraTreeClassifier.md
          - docs/reference/ExtraTreeRegressor.md
          - docs/reference/DecisionStump.md
          - docs/reference/tree.md
      - Functions:
          - docs/reference/explanations.md
          - docs/reference/files.md
          - docs/reference/patching.md
          - docs/reference/plot.md
          - docs/reference/dask.md
  - Benchmarks: docs/benchmarks.md
  - Changelog: CHANGELOG.md
  - Developers:
      - CONTRIBUTING.md
      - docs/building.md
      - docs/architecture.md
      - docs/algorithm.md
      - docs/file-format.md
