site_name: sinapsa
strict: true
use_directory_urls: false
hooks: [tools/reference.py]
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [tables, pymdownx.superfences, toc]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - choosing.md
  - Approximation: [regression.md, interpolation.md, many-rows.md, compact.md, active-sampling.md, certified.md, compare.md]
  - Spreadsheet to code: [command-line.md, tables.md, reports.md, export.md]
  - Larger machines: [gpu.md, cluster.md]
  - Classical networks:
      [perceptrons.md, self-organization.md, memories.md, more-networks.md, sequences.md, reinforcement.md, theory.md, gallery.md]
  - Moving: [from-scipy.md, from-minisom.md, from-matlab.md]
  - Reference: [api.md, model-file.md, limits.md, architecture.md, benchmarks.md]
