# Each stage depends on its inputs, then on the source that it imports. A test checks the source.
stages:
  # The data

  index:
    cmd: python -m stages.index
    params: [data]
    deps: ["${data}",
           stages/index.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data]
    outs: [artifacts/images.parquet, artifacts/skipped.parquet]

  name_classes:
    cmd: python -m stages.name_classes
    params: [class_names]
    deps: [artifacts/images.parquet, "${class_names}",
           stages/name_classes.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data]
    outs: [artifacts/classes.parquet]

  fix_queries:
    cmd: python -m stages.fix_queries
    deps: [artifacts/images.parquet,
           stages/fix_queries.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/splits.py]
    outs: [artifacts/queries.parquet]

  draw_shots:
    cmd: python -m stages.draw_shots
    params: [shots, seed]
    deps: [artifacts/images.parquet,
           stages/draw_shots.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/splits.py]
    outs: [artifacts/support.parquet]

  # The classes in words

  describe:
    cmd: python -m stages.describe
    params: [descriptions, domain, traits.use, llm.model, llm.api_base, llm.properties, llm.entities, llm.temperature]
    deps: [artifacts/classes.parquet, "${descriptions}", prompts/properties.txt, prompts/entities.txt,
           stages/describe.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists, pipeline/traitshot/data/tables.py,
           pipeline/traitshot/traits/rows.py, pipeline/traitshot/traits/sources]
    outs: [artifacts/descriptions.parquet]

  embed_text:
    cmd: python -m stages.embed_text
    params: [backbone, device, precision]
    deps: [artifacts/classes.parquet, artifacts/descriptions.parquet, prompts/templates,
           stages/embed_text.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists, pipeline/traitshot/data/views.py,
           pipeline/traitshot/encoders, pipeline/traitshot/traits/texts.py]
    outs: [artifacts/text_embeddings.parquet]

  cluster:
    cmd: python -m stages.cluster
    params: [traits.clusters]
    deps: [artifacts/classes.parquet, artifacts/descriptions.parquet, artifacts/text_embeddings.parquet,
           stages/cluster.py, stages/inputs.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists, pipeline/traitshot/data/views.py,
           pipeline/traitshot/encoders, pipeline/traitshot/support.py, pipeline/traitshot/traits]
    outs: [artifacts/clusters.parquet, artifacts/cluster_map.parquet]

  select_entities:
    cmd: python -m stages.select_entities
    params: [traits.top_k]
    deps: [artifacts/classes.parquet, artifacts/descriptions.parquet, artifacts/text_embeddings.parquet,
           prompts/templates,
           stages/inputs.py, stages/select_entities.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists,
           pipeline/traitshot/data/views.py, pipeline/traitshot/encoders, pipeline/traitshot/support.py,
           pipeline/traitshot/traits]
    outs: [artifacts/entities.parquet]

  # The photos as features

  extract_support:
    cmd: python -m stages.extract_support
    params: [data, backbone, extra_encoders, views, device, precision]
    deps: [artifacts/support.parquet,
           stages/extract_support.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data, pipeline/traitshot/encoders]
    outs: [artifacts/support_features]

  extract_query:
    cmd: python -m stages.extract_query
    params: [data, backbone, extra_encoders, device, precision]
    deps: [artifacts/queries.parquet,
           stages/extract_query.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data, pipeline/traitshot/encoders]
    outs: [artifacts/query_features]

  select_properties:
    cmd: python -m stages.select_properties
    params: [traits.top_m, traits.phrases, traits.confusions, backbone, device, precision]
    deps: [artifacts/support.parquet, artifacts/support_features, artifacts/classes.parquet, artifacts/clusters.parquet,
           artifacts/text_embeddings.parquet, prompts/templates,
           stages/inputs.py, stages/select_properties.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists,
           pipeline/traitshot/data/views.py, pipeline/traitshot/encoders, pipeline/traitshot/support.py,
           pipeline/traitshot/traits]
    outs: [artifacts/properties.parquet, artifacts/confusions.parquet, artifacts/property_embeddings.parquet]

  # BCT-CLIP

  train_mpg:
    cmd: python -m stages.train_mpg
    params: [bct.mpg, seed, device]
    deps: [artifacts/support.parquet, artifacts/support_features, artifacts/properties.parquet,
           artifacts/confusions.parquet, artifacts/property_embeddings.parquet,
           stages/inputs.py, stages/stage.py, stages/train_mpg.py, pipeline/traitshot/bct/contrastive.py,
           pipeline/traitshot/bct/mpg.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists, pipeline/traitshot/data/views.py,
           pipeline/traitshot/encoders, pipeline/traitshot/support.py, pipeline/traitshot/training,
           pipeline/traitshot/traits]
    outs: [artifacts/mpg.safetensors, artifacts/mpg_loss.json]

  tune_cache:
    cmd: python -m stages.tune_cache
    params: [bct.cache, seed, device]
    deps: [artifacts/support.parquet, artifacts/support_features, artifacts/mpg.safetensors, artifacts/classes.parquet,
           artifacts/text_embeddings.parquet, prompts/templates,
           stages/inputs.py, stages/stage.py, stages/tune_cache.py, pipeline/traitshot/bct/cache.py,
           pipeline/traitshot/bct/mpg.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists, pipeline/traitshot/data/views.py,
           pipeline/traitshot/encoders, pipeline/traitshot/heads/base.py, pipeline/traitshot/support.py,
           pipeline/traitshot/training, pipeline/traitshot/traits]
    outs: [artifacts/bct.safetensors, artifacts/bct_untrained.safetensors, artifacts/cache_loss.json]

  # Fusion and the baselines

  fit_fusion:
    cmd: python -m stages.fit_fusion
    params: [fusion]
    deps: [artifacts/support.parquet, artifacts/support_features, artifacts/classes.parquet,
           artifacts/descriptions.parquet, artifacts/text_embeddings.parquet, artifacts/entities.parquet,
           artifacts/properties.parquet, artifacts/confusions.parquet, artifacts/property_embeddings.parquet,
           prompts/templates,
           stages/fit_fusion.py, stages/inputs.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists, pipeline/traitshot/data/views.py,
           pipeline/traitshot/encoders, pipeline/traitshot/heads/base.py, pipeline/traitshot/heads/fusion,
           pipeline/traitshot/support.py, pipeline/traitshot/training/adam.py, pipeline/traitshot/traits]
    outs: [artifacts/fusion.safetensors]

  fit_baselines:
    cmd: python -m stages.fit_baselines
    params: [baselines]
    deps: [artifacts/support.parquet, artifacts/support_features, artifacts/classes.parquet,
           artifacts/descriptions.parquet, artifacts/text_embeddings.parquet, artifacts/entities.parquet,
           artifacts/properties.parquet, artifacts/confusions.parquet, artifacts/property_embeddings.parquet,
           prompts/templates,
           stages/fit_baselines.py, stages/inputs.py, stages/stage.py, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data/catalog.py, pipeline/traitshot/data/class_lists,
           pipeline/traitshot/data/views.py, pipeline/traitshot/encoders, pipeline/traitshot/heads/base.py,
           pipeline/traitshot/heads/baselines, pipeline/traitshot/heads/linear.py, pipeline/traitshot/support.py,
           pipeline/traitshot/training, pipeline/traitshot/traits]
    outs: [artifacts/baselines]

  # The results

  save_model:
    cmd: python -m stages.save_model
    params: [data, method, shots, seed, backbone, extra_encoders, views, device, precision, traits, bct, fusion]
    deps: [artifacts/support.parquet, artifacts/support_features, artifacts/classes.parquet,
           artifacts/descriptions.parquet, artifacts/text_embeddings.parquet, artifacts/entities.parquet,
           artifacts/clusters.parquet, artifacts/fusion.safetensors, artifacts/bct.safetensors, artifacts/baselines,
           prompts/templates, artifacts/properties.parquet, artifacts/confusions.parquet,
           artifacts/property_embeddings.parquet,
           stages/inputs.py, stages/save_model.py, stages/stage.py, pipeline/traitshot/bct, pipeline/traitshot/config,
           pipeline/traitshot/core, pipeline/traitshot/data, pipeline/traitshot/ecer, pipeline/traitshot/encoders,
           pipeline/traitshot/heads, pipeline/traitshot/methods.py, pipeline/traitshot/metrics.py,
           pipeline/traitshot/model.py, pipeline/traitshot/model_folder.py, pipeline/traitshot/support.py,
           pipeline/traitshot/training, pipeline/traitshot/traits]
    outs: [artifacts/model, artifacts/suspects.parquet]

  evaluate:
    cmd: python -m stages.evaluate
    deps: [artifacts/queries.parquet, artifacts/query_features, artifacts/model, artifacts/bct_untrained.safetensors,
           artifacts/fusion.safetensors, artifacts/bct.safetensors, artifacts/baselines,
           stages/evaluate.py, stages/stage.py, pipeline/traitshot/bct, pipeline/traitshot/comparison.py,
           pipeline/traitshot/config, pipeline/traitshot/core, pipeline/traitshot/data, pipeline/traitshot/ecer,
           pipeline/traitshot/encoders, pipeline/traitshot/heads, pipeline/traitshot/methods.py,
           pipeline/traitshot/metrics.py, pipeline/traitshot/model.py, pipeline/traitshot/model_folder.py,
           pipeline/traitshot/support.py, pipeline/traitshot/training, pipeline/traitshot/traits]
    outs: [artifacts/predictions.parquet, artifacts/confusion.json]
    metrics: [artifacts/metrics.json]

  report:
    cmd: python -m stages.report
    params: [data, class_names, shots, seed, method, baselines, backbone, extra_encoders, views, device, precision,
             descriptions, domain, llm, traits, bct, fusion]
    deps: [artifacts/metrics.json, artifacts/predictions.parquet, artifacts/suspects.parquet, artifacts/skipped.parquet,
           artifacts/queries.parquet, artifacts/support.parquet, artifacts/classes.parquet, artifacts/clusters.parquet,
           artifacts/cluster_map.parquet, artifacts/properties.parquet, artifacts/entities.parquet,
           artifacts/mpg_loss.json, artifacts/cache_loss.json,
           stages/report.py, stages/stage.py, pipeline/traitshot/config, pipeline/traitshot/core,
           pipeline/traitshot/data, pipeline/traitshot/report/drawing.py, pipeline/traitshot/report/page.html,
           pipeline/traitshot/report/page.py, pipeline/traitshot/report/plots.py, pipeline/traitshot/report/tables.py,
           pipeline/traitshot/traits/rows.py]
    outs: [artifacts/report.html]

plots:
  - artifacts/confusion.json: {template: confusion_normalized, x: predicted, y: label, title: Confusion}
  - artifacts/mpg_loss.json: {x: epoch, y: loss, title: MPG training}
  - artifacts/cache_loss.json: {x: epoch, y: loss, title: Cache training}
