# ECER-FSL. Run it with `dvc repro stages/ecer/dvc.yaml`; a plain `dvc repro` never does.
# Each stage depends on its inputs, then on the source that it imports.
vars: [../../params.yaml]

stages:
  # The data

  index:
    wdir: ../..
    cmd: python -m stages.ecer.index
    params: [ecer.preset, ecer.data, ecer.split, ecer.test_data, ecer.class_names, ecer.images_per_class]
    deps: ["${ecer.data}", "${ecer.test_data}", "${ecer.class_names}",
           stages/ecer/files.py, stages/ecer/index.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data, pipeline/traitshot/ecer/benchmark.py,
           pipeline/traitshot/ecer/presets.py]
    outs: [artifacts/ecer/base/images.parquet, artifacts/ecer/val/images.parquet, artifacts/ecer/test/images.parquet,
           artifacts/ecer/base/classes.parquet, artifacts/ecer/val/classes.parquet, artifacts/ecer/test/classes.parquet]

  load_images:
    wdir: ../..
    cmd: python -m stages.ecer.load_images
    params: [ecer.preset, ecer.data, ecer.test_data, ecer.clip, ecer.network.backbone, ecer.network.size,
             ecer.network.grid, device, precision]
    deps: [artifacts/ecer/base/images.parquet, artifacts/ecer/val/images.parquet, artifacts/ecer/test/images.parquet,
           stages/ecer/files.py, stages/ecer/load_images.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data, pipeline/traitshot/ecer/backbones.py,
           pipeline/traitshot/ecer/benchmark.py, pipeline/traitshot/ecer/frozen_clip.py,
           pipeline/traitshot/ecer/image_set.py, pipeline/traitshot/ecer/pixels.py, pipeline/traitshot/ecer/presets.py,
           pipeline/traitshot/ecer/semantics.py, pipeline/traitshot/encoders, pipeline/traitshot/traits/entities.py,
           pipeline/traitshot/traits/texts.py]
    outs: [artifacts/ecer/base/inputs, artifacts/ecer/val/inputs, artifacts/ecer/test/inputs]

  # The classes and the base images in words

  describe:
    wdir: ../..
    cmd: python -m stages.ecer.describe
    params: [ecer.descriptions, llm.model, llm.api_base, llm.properties, llm.entities, llm.temperature]
    deps: [artifacts/ecer/base/classes.parquet, artifacts/ecer/val/classes.parquet, artifacts/ecer/test/classes.parquet,
           "${ecer.descriptions}", prompts/properties.txt, prompts/entities.txt,
           stages/ecer/describe.py, stages/ecer/files.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists,
           pipeline/traitshot/data/tables.py, pipeline/traitshot/traits/rows.py, pipeline/traitshot/traits/sources]
    outs: [artifacts/ecer/base/descriptions.parquet, artifacts/ecer/val/descriptions.parquet,
           artifacts/ecer/test/descriptions.parquet]

  select_entities:
    wdir: ../..
    cmd: python -m stages.ecer.select_entities
    params: [ecer.clip, ecer.top_k, device, precision]
    deps: [artifacts/ecer/base/classes.parquet, artifacts/ecer/val/classes.parquet, artifacts/ecer/test/classes.parquet,
           artifacts/ecer/base/descriptions.parquet, artifacts/ecer/val/descriptions.parquet,
           artifacts/ecer/test/descriptions.parquet, prompts/templates,
           stages/ecer/files.py, stages/ecer/select_entities.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists,
           pipeline/traitshot/data/views.py, pipeline/traitshot/ecer/image_set.py, pipeline/traitshot/ecer/semantics.py,
           pipeline/traitshot/encoders, pipeline/traitshot/traits/entities.py, pipeline/traitshot/traits/texts.py]
    outs: [artifacts/ecer/base/entities.parquet, artifacts/ecer/val/entities.parquet,
           artifacts/ecer/test/entities.parquet, artifacts/ecer/base/semantics.safetensors,
           artifacts/ecer/val/semantics.safetensors, artifacts/ecer/test/semantics.safetensors]

  caption:
    wdir: ../..
    cmd: python -m stages.ecer.caption
    params: [ecer.data, ecer.captions, llm.api_base, llm.temperature]
    deps: [artifacts/ecer/base/images.parquet, artifacts/ecer/base/classes.parquet,
           artifacts/ecer/base/entities.parquet, "${ecer.captions.file}", prompts/captions.txt,
           stages/ecer/caption.py, stages/ecer/files.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data, pipeline/traitshot/ecer/captions.py,
           pipeline/traitshot/traits]
    outs: [artifacts/ecer/base/captions.parquet]

  embed_captions:
    wdir: ../..
    cmd: python -m stages.ecer.embed_captions
    params: [ecer.clip, device, precision]
    deps: [artifacts/ecer/base/captions.parquet,
           stages/ecer/embed_captions.py, stages/ecer/files.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists,
           pipeline/traitshot/data/views.py, pipeline/traitshot/ecer/image_set.py, pipeline/traitshot/ecer/semantics.py,
           pipeline/traitshot/encoders, pipeline/traitshot/traits/entities.py, pipeline/traitshot/traits/texts.py]
    outs: [artifacts/ecer/base/captions.safetensors]

  # Training, which depends on nothing of the test classes

  pretrain:
    wdir: ../..
    cmd: python -m stages.ecer.pretrain
    params: [ecer.preset, ecer.network.backbone, ecer.network.widths, ecer.network.size, ecer.pretrain, ecer.processes,
             seed, device, precision]
    deps: [artifacts/ecer/base/images.parquet, artifacts/ecer/val/images.parquet, artifacts/ecer/base/inputs,
           artifacts/ecer/val/inputs, artifacts/ecer/base/captions.safetensors,
           stages/ecer/files.py, stages/ecer/inputs.py, stages/ecer/pretrain.py, stages/stage.py,
           pipeline/traitshot/config, pipeline/traitshot/core, pipeline/traitshot/data/episodes.py,
           pipeline/traitshot/ecer/augmentation.py, pipeline/traitshot/ecer/backbones.py,
           pipeline/traitshot/ecer/checkpoints.py, pipeline/traitshot/ecer/encoding.py,
           pipeline/traitshot/ecer/image_set.py, pipeline/traitshot/ecer/loop.py, pipeline/traitshot/ecer/presets.py,
           pipeline/traitshot/ecer/pretraining.py, pipeline/traitshot/ecer/scoring.py, pipeline/traitshot/ecer/space.py,
           pipeline/traitshot/ecer/team.py, pipeline/traitshot/encoders, pipeline/traitshot/metrics.py,
           pipeline/traitshot/support.py, pipeline/traitshot/training/memory.py, pipeline/traitshot/training/seeds.py]
    outs: [artifacts/ecer/backbone.safetensors, artifacts/ecer/pretraining.json]

  finetune:
    wdir: ../..
    cmd: python -m stages.ecer.finetune
    params: [ecer.preset, ecer.clip, ecer.network, ecer.pvsa, ecer.finetune, ecer.processes, seed, device, precision]
    deps: [artifacts/ecer/backbone.safetensors, artifacts/ecer/base/images.parquet, artifacts/ecer/val/images.parquet,
           artifacts/ecer/base/inputs, artifacts/ecer/val/inputs, artifacts/ecer/base/semantics.safetensors,
           artifacts/ecer/val/semantics.safetensors,
           stages/ecer/files.py, stages/ecer/finetune.py, stages/ecer/inputs.py, stages/stage.py,
           pipeline/traitshot/config, pipeline/traitshot/core, pipeline/traitshot/data/episodes.py,
           pipeline/traitshot/ecer/augmentation.py, pipeline/traitshot/ecer/backbones.py,
           pipeline/traitshot/ecer/checkpoints.py, pipeline/traitshot/ecer/encoding.py,
           pipeline/traitshot/ecer/finetuning.py, pipeline/traitshot/ecer/folder.py,
           pipeline/traitshot/ecer/image_set.py, pipeline/traitshot/ecer/loop.py, pipeline/traitshot/ecer/network.py,
           pipeline/traitshot/ecer/prediction.py, pipeline/traitshot/ecer/presets.py, pipeline/traitshot/ecer/pvsa.py,
           pipeline/traitshot/ecer/scoring.py, pipeline/traitshot/ecer/shortcut.py, pipeline/traitshot/ecer/space.py,
           pipeline/traitshot/ecer/team.py, pipeline/traitshot/encoders, pipeline/traitshot/metrics.py,
           pipeline/traitshot/support.py, pipeline/traitshot/training/memory.py, pipeline/traitshot/training/seeds.py]
    outs: [artifacts/ecer/model, artifacts/ecer/finetuning.json]

  # The results

  evaluate:
    wdir: ../..
    cmd: python -m stages.ecer.evaluate
    params: [ecer.preset, ecer.evaluation, seed, fusion, device, precision]
    deps: [artifacts/ecer/model, artifacts/ecer/test/images.parquet, artifacts/ecer/test/inputs,
           artifacts/ecer/test/semantics.safetensors,
           stages/ecer/evaluate.py, stages/ecer/files.py, stages/ecer/inputs.py, stages/ecer/testing.py,
           stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core, pipeline/traitshot/data/episodes.py,
           pipeline/traitshot/ecer/backbones.py, pipeline/traitshot/ecer/encoding.py,
           pipeline/traitshot/ecer/evaluation.py, pipeline/traitshot/ecer/folder.py,
           pipeline/traitshot/ecer/image_set.py, pipeline/traitshot/ecer/network.py,
           pipeline/traitshot/ecer/prediction.py, pipeline/traitshot/ecer/presets.py, pipeline/traitshot/ecer/pvsa.py,
           pipeline/traitshot/ecer/scoring.py, pipeline/traitshot/ecer/shortcut.py, pipeline/traitshot/ecer/space.py,
           pipeline/traitshot/encoders, pipeline/traitshot/heads, pipeline/traitshot/metrics.py,
           pipeline/traitshot/support.py, pipeline/traitshot/training]
    metrics: [artifacts/ecer/metrics.json]

  draw:
    wdir: ../..
    cmd: python -m stages.ecer.draw
    params: [ecer.preset, ecer.evaluation, seed, ecer.data, ecer.test_data]
    deps: [artifacts/ecer/model, artifacts/ecer/test/images.parquet, artifacts/ecer/test/inputs,
           artifacts/ecer/test/semantics.safetensors, artifacts/ecer/test/classes.parquet,
           artifacts/ecer/test/entities.parquet,
           stages/ecer/draw.py, stages/ecer/files.py, stages/ecer/inputs.py, stages/ecer/testing.py, stages/stage.py,
           pipeline/traitshot/config, pipeline/traitshot/core, pipeline/traitshot/data,
           pipeline/traitshot/ecer/backbones.py, pipeline/traitshot/ecer/benchmark.py,
           pipeline/traitshot/ecer/encoding.py, pipeline/traitshot/ecer/figures.py, pipeline/traitshot/ecer/folder.py,
           pipeline/traitshot/ecer/image_set.py, pipeline/traitshot/ecer/network.py,
           pipeline/traitshot/ecer/prediction.py, pipeline/traitshot/ecer/presets.py, pipeline/traitshot/ecer/pvsa.py,
           pipeline/traitshot/ecer/scoring.py, pipeline/traitshot/ecer/shortcut.py, pipeline/traitshot/ecer/space.py,
           pipeline/traitshot/encoders, pipeline/traitshot/metrics.py, pipeline/traitshot/support.py]
    outs: [artifacts/ecer/tsne.png, artifacts/ecer/maps.png]
