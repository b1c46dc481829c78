site_name: TissueBench
docs_dir: ../../build/pages
site_dir: ../../build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: mkdocs
  highlightjs: false # it would be fetched from another site
  navigation_depth: 3
nav:
  - Home: README.md
  - Tutorials:
      - docs/tutorials/compare.md
      - docs/tutorials/reviewers.md
      - docs/tutorials/choose.md
      - docs/tutorials/guard.md
  - Guide:
      - docs/guide/data.md
      - docs/guide/datasets.md
      - docs/guide/sections.md
      - docs/guide/slides.md
      - docs/guide/unlabelled.md
      - docs/guide/twins.md
      - docs/guide/spatial-genes.md
      - docs/guide/studies.md
      - docs/guide/pipelines.md
      - docs/guide/tuning.md
      - docs/guide/own-method.md
      - docs/guide/dic.md
      - docs/guide/own-parts.md
      - docs/guide/score.md
      - docs/guide/running.md
      - docs/guide/gpu.md
      - docs/guide/report.md
      - docs/guide/gate.md
      - docs/guide/python.md
  - Reference:
      - docs/reference/glossary.md
      - Commands: docs/reference/commands.md
      - docs/reference/api.md
      - docs/reference/formats.md
      - docs/reference/methods.md
      - docs/reference/clustering-methods.md
      - docs/reference/imputation-methods.md
      - docs/reference/authors-methods.md
      - docs/reference/metrics.md
      - docs/reference/simulators.md
      - docs/reference/atlases.md
      - docs/reference/results.md
  - Findings:
      - docs/findings/accuracy.md
      - docs/findings/benchmarks.md
      - docs/findings/performance.md
      - docs/findings/claims.md
      - docs/findings/fidelity.md
      - docs/findings/unlabelled.md
      - docs/findings/spatial-genes.md
      - Published results: results/README.md
  - Project:
      - docs/contributing.md
      - CHANGELOG.md
