# ECER-FSL. `traitshot init . --ecer` makes this stages/ecer/dvc.yaml; then `dvc repro stages/ecer/dvc.yaml` runs it.
# A plain `dvc repro` never does. A stage reruns when its params, its inputs or its fingerprint change.
vars: [../../params.yaml]

stages:
  watch:
    wdir: ../..
    cmd: python -m stages.ecer.watch
    always_changed: true
    outs: [artifacts/ecer/fingerprints]

  # The data

  index:
    wdir: ../..
    cmd: python -m stages.ecer.index
    params: [ecer.preset, ecer.data, ecer.split, ecer.test_data, ecer.class_names, ecer.images_per_class]
    deps: [artifacts/ecer/fingerprints/index.json, artifacts/ecer/fingerprints/photos.json, "${ecer.data}",
           "${ecer.test_data}", "${ecer.class_names}"]
    outs: [artifacts/ecer/base/images.parquet, artifacts/ecer/val/images.parquet, artifacts/ecer/test/images.parquet,
           artifacts/ecer/base/classes.parquet, artifacts/ecer/val/classes.parquet, artifacts/ecer/test/classes.parquet]

  load_images:
    wdir: ../..
    cmd: python -m stages.ecer.load_images
    params: [ecer.preset, ecer.data, ecer.test_data, ecer.clip, ecer.network.backbone, ecer.network.size,
             ecer.network.grid, device, precision]
    deps: [artifacts/ecer/fingerprints/load_images.json, artifacts/ecer/fingerprints/weights.json,
           artifacts/ecer/base/images.parquet, artifacts/ecer/val/images.parquet, artifacts/ecer/test/images.parquet]
    outs: [artifacts/ecer/base/inputs, artifacts/ecer/val/inputs, artifacts/ecer/test/inputs]

  # The classes and the base images in words

  describe:
    wdir: ../..
    cmd: python -m stages.ecer.describe
    params: [ecer.descriptions, domain, llm.model, llm.api_base, llm.entities, llm.temperature]
    deps: [artifacts/ecer/fingerprints/describe.json, artifacts/ecer/base/classes.parquet,
           artifacts/ecer/val/classes.parquet, artifacts/ecer/test/classes.parquet, "${ecer.descriptions}",
           prompts/entities.txt]
    outs: [artifacts/ecer/base/descriptions.parquet, artifacts/ecer/val/descriptions.parquet,
           artifacts/ecer/test/descriptions.parquet]

  select_entities:
    wdir: ../..
    cmd: python -m stages.ecer.select_entities
    params: [ecer.clip, ecer.top_k, device, precision]
    deps: [artifacts/ecer/fingerprints/select_entities.json, artifacts/ecer/fingerprints/weights.json,
           artifacts/ecer/base/classes.parquet, artifacts/ecer/val/classes.parquet, artifacts/ecer/test/classes.parquet,
           artifacts/ecer/base/descriptions.parquet, artifacts/ecer/val/descriptions.parquet,
           artifacts/ecer/test/descriptions.parquet, prompts/templates]
    outs: [artifacts/ecer/base/entities.parquet, artifacts/ecer/val/entities.parquet,
           artifacts/ecer/test/entities.parquet, artifacts/ecer/base/semantics.safetensors,
           artifacts/ecer/val/semantics.safetensors, artifacts/ecer/test/semantics.safetensors]

  caption:
    wdir: ../..
    cmd: python -m stages.ecer.caption
    params: [ecer.data, ecer.captions, llm.api_base, llm.temperature]
    deps: [artifacts/ecer/fingerprints/caption.json, artifacts/ecer/base/images.parquet,
           artifacts/ecer/base/classes.parquet, artifacts/ecer/base/entities.parquet, "${ecer.captions.file}",
           prompts/captions.txt]
    outs: [artifacts/ecer/base/captions.parquet]

  embed_captions:
    wdir: ../..
    cmd: python -m stages.ecer.embed_captions
    params: [ecer.clip, device, precision]
    deps: [artifacts/ecer/fingerprints/embed_captions.json, artifacts/ecer/fingerprints/weights.json,
           artifacts/ecer/base/captions.parquet]
    outs: [artifacts/ecer/base/captions.safetensors]

  # Training, which depends on nothing of the test classes

  pretrain:
    wdir: ../..
    cmd: python -m stages.ecer.pretrain
    params: [ecer.preset, ecer.network.backbone, ecer.network.widths, ecer.network.size, ecer.pretrain, ecer.processes,
             seed, device, precision]
    deps: [artifacts/ecer/fingerprints/pretrain.json, artifacts/ecer/base/images.parquet,
           artifacts/ecer/val/images.parquet, artifacts/ecer/base/inputs, artifacts/ecer/val/inputs,
           artifacts/ecer/base/captions.safetensors]
    outs: [artifacts/ecer/backbone.safetensors, artifacts/ecer/pretraining.json]

  finetune:
    wdir: ../..
    cmd: python -m stages.ecer.finetune
    params: [ecer.preset, ecer.clip, ecer.network, ecer.pvsa, ecer.finetune, ecer.processes, seed, device, precision]
    deps: [artifacts/ecer/fingerprints/finetune.json, artifacts/ecer/backbone.safetensors,
           artifacts/ecer/base/images.parquet, artifacts/ecer/val/images.parquet, artifacts/ecer/base/inputs,
           artifacts/ecer/val/inputs, artifacts/ecer/base/semantics.safetensors,
           artifacts/ecer/val/semantics.safetensors]
    outs: [artifacts/ecer/model, artifacts/ecer/finetuning.json]

  # The results

  evaluate:
    wdir: ../..
    cmd: python -m stages.ecer.evaluate
    params: [ecer.preset, ecer.evaluation, seed, fusion, device, precision]
    deps: [artifacts/ecer/fingerprints/evaluate.json, artifacts/ecer/model, artifacts/ecer/test/images.parquet,
           artifacts/ecer/test/inputs, artifacts/ecer/test/semantics.safetensors]
    metrics: [artifacts/ecer/metrics.json]

  draw:
    wdir: ../..
    cmd: python -m stages.ecer.draw
    params: [ecer.preset, ecer.evaluation, seed, ecer.data, ecer.test_data, ecer.clip, ecer.network, device,
             precision]
    deps: [artifacts/ecer/fingerprints/draw.json, artifacts/ecer/model, artifacts/ecer/test/images.parquet,
           artifacts/ecer/test/inputs, artifacts/ecer/test/semantics.safetensors, artifacts/ecer/test/classes.parquet,
           artifacts/ecer/test/entities.parquet]
    outs: [artifacts/ecer/tsne.png, artifacts/ecer/maps.png]
