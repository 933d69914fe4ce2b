# `make site` gathers the pages into build/pages, and adds the course to `nav`.
site_name: tf-transformer
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false # a page loads nothing from elsewhere
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]

extra_css: [docs/site.css]

plugins:
  - search:
      separator: '[\s\u200b\-_.,()]+'

markdown_extensions:
  - md_in_html
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

validation: # with --strict, each of these fails the build
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home:
      - README.md
      - 中文: README.zh.md
  - Layers:
      - docs/layers.md
      - docs/block_options.md
      - docs/saving.md
      - docs/embeddings.md
      - docs/variants.md
      - docs/own_variants.md
      - docs/recurrent.md
      - docs/environments.md
  - Training:
      - docs/own_model.md
      - docs/from_keras_io.md
      - docs/from_tensorflow.md
      - docs/training.md
      - docs/data.md
      - docs/file_formats.md
      - docs/training_recipe.md
      - docs/adapting.md
      - docs/distillation.md
  - Translating and serving:
      - docs/translating.md
      - docs/text_pipeline.md
      - docs/export.md
      - docs/serving.md
      - docs/server_api.md
      - docs/speed.md
  - Extras:
      - docs/documents.md
      - docs/published_translators.md
      - docs/pretrained.md
      - docs/finetuning.md
      - docs/checkpoints.md
      - docs/pretraining.md
      - docs/long_memory.md
      - docs/multitask.md
  - Shipped translators:
      - saved_models/README.md
      - saved_models/zh-en/README.md
      - saved_models/en-zh/README.md
      - saved_models/en-fr/README.md
  - Reference:
      - docs/api.md
      - docs/reference.md
      - docs/code.md
      - CHANGELOG.md
