# `dvc dag` draws these. A stage reruns when its params, its inputs or its fingerprint change.
stages:
  # Fingerprints of each stage's code and libraries, of the photos and of local weights

  watch:
    cmd: python -m stages.watch
    always_changed: true
    outs: [artifacts/fingerprints]

  plan:
    cmd: python -m stages.plan
    params: [method, multi_label, unlabelled, backbone, extra_encoders, views, options]
    deps: [artifacts/fingerprints/plan.json, artifacts/fingerprints/weights.json]
    outs: [artifacts/needs]

  # The data

  index:
    cmd: python -m stages.index
    params: [data, layout, pattern, path_column, label_column, group_column, multi_label, exclude, sample_range]
    deps: [artifacts/fingerprints/index.json, artifacts/fingerprints/photos.json, "${data}"]
    outs: [artifacts/images.parquet, artifacts/marks.parquet, artifacts/skipped.parquet, artifacts/sample_range.json]

  name_classes:
    cmd: python -m stages.name_classes
    params: [class_names, dataset, descriptions, traits.extra_classes]
    deps: [artifacts/fingerprints/name_classes.json, artifacts/images.parquet, artifacts/needs/photos.json,
           "${class_names}", "${descriptions}"]
    outs: [artifacts/classes.parquet]

  fix_queries:
    cmd: python -m stages.fix_queries
    deps: [artifacts/fingerprints/fix_queries.json, artifacts/images.parquet]
    outs: [artifacts/queries.parquet]

  draw_shots:
    cmd: python -m stages.draw_shots
    params: [shots, seed]
    deps: [artifacts/fingerprints/draw_shots.json, artifacts/images.parquet, artifacts/marks.parquet]
    outs: [artifacts/support.parquet, artifacts/support_marks.parquet]

  # The classes in words

  describe:
    cmd: python -m stages.describe
    params: [descriptions, domain, traits.use, llm.model, llm.api_base, llm.properties, llm.entities, llm.temperature,
             device]
    deps: [artifacts/fingerprints/describe.json, artifacts/classes.parquet, "${descriptions}", prompts/properties.txt,
           prompts/entities.txt]
    outs: [artifacts/descriptions.parquet]

  embed_text:
    cmd: python -m stages.embed_text
    params: [traits.per_class, backbone, crop, device, precision]
    deps: [artifacts/fingerprints/embed_text.json, artifacts/fingerprints/weights.json,
           artifacts/needs/extra_encoders.json, artifacts/classes.parquet, artifacts/descriptions.parquet,
           prompts/templates]
    outs: [artifacts/text_embeddings.parquet]

  cluster:
    cmd: python -m stages.cluster
    params: [traits.clusters, traits.top_m]
    deps: [artifacts/fingerprints/cluster.json, artifacts/classes.parquet, artifacts/descriptions.parquet,
           artifacts/text_embeddings.parquet]
    outs: [artifacts/clusters.parquet, artifacts/cluster_map.parquet]

  select_entities:
    cmd: python -m stages.select_entities
    params: [traits.top_k]
    deps: [artifacts/fingerprints/select_entities.json, artifacts/classes.parquet, artifacts/descriptions.parquet,
           artifacts/text_embeddings.parquet, prompts/templates]
    outs: [artifacts/entities.parquet]

  # The photos as features

  extract_support:
    cmd: python -m stages.extract_support
    params: [data, backbone, crop, device, precision]
    deps: [artifacts/fingerprints/extract_support.json, artifacts/fingerprints/weights.json,
           artifacts/needs/views.json, artifacts/support.parquet, artifacts/needs/inputs.json,
           artifacts/sample_range.json]
    outs: [artifacts/support_features]

  extract_query:
    cmd: python -m stages.extract_query
    params: [data, backbone, crop, device, precision]
    deps: [artifacts/fingerprints/extract_query.json, artifacts/fingerprints/weights.json, artifacts/queries.parquet,
           artifacts/needs/inputs.json, artifacts/sample_range.json]
    outs: [artifacts/query_features]

  extract_unlabelled:
    cmd: python -m stages.extract_unlabelled
    params: [data, unlabelled, layout, pattern, path_column, group_column, exclude, backbone, crop, device, precision]
    deps: [artifacts/fingerprints/extract_unlabelled.json, artifacts/fingerprints/unlabelled.json,
           artifacts/fingerprints/weights.json, artifacts/needs/extra_encoders.json, artifacts/images.parquet,
           artifacts/queries.parquet, artifacts/sample_range.json]
    outs: [artifacts/unlabelled_features]

  # BCT-CLIP

  select_properties:
    cmd: python -m stages.select_properties
    params: [traits.selection, traits.top_m, traits.phrases, traits.confusions, backbone, device, precision]
    deps: [artifacts/fingerprints/select_properties.json, artifacts/fingerprints/weights.json,
           artifacts/support.parquet, artifacts/support_features, artifacts/classes.parquet,
           artifacts/descriptions.parquet, artifacts/text_embeddings.parquet, artifacts/clusters.parquet,
           artifacts/entities.parquet, prompts/templates]
    outs: [artifacts/properties.parquet, artifacts/cluster_scores.parquet, artifacts/confusions.parquet,
           artifacts/property_embeddings.parquet]

  train_mpg:
    cmd: python -m stages.train_mpg
    params: [bct.mpg, seed, device, multi_label]
    deps: [artifacts/fingerprints/train_mpg.json, artifacts/support.parquet, artifacts/support_features,
           artifacts/classes.parquet, artifacts/properties.parquet, artifacts/confusions.parquet,
           artifacts/property_embeddings.parquet]
    outs: [artifacts/mpg.safetensors, artifacts/mpg_loss.json]

  tune_cache:
    cmd: python -m stages.tune_cache
    params: [bct.cache, seed, device, multi_label]
    deps: [artifacts/fingerprints/tune_cache.json, artifacts/support.parquet, artifacts/support_features,
           artifacts/mpg.safetensors, artifacts/classes.parquet, artifacts/text_embeddings.parquet, prompts/templates]
    outs: [artifacts/bct.safetensors, artifacts/bct_untrained.safetensors, artifacts/cache_loss.json]

  # The other methods, which all read one task: the support set and the classes in words

  fit_fusion:
    cmd: python -m stages.fit fusion
    params: [fusion, traits.selection, traits.per_class, seed, multi_label]
    deps: [artifacts/fingerprints/fit_fusion.json, artifacts/support.parquet, artifacts/support_features,
           artifacts/classes.parquet, artifacts/descriptions.parquet, artifacts/text_embeddings.parquet,
           artifacts/clusters.parquet, artifacts/entities.parquet, prompts/templates]
    outs: [artifacts/fusion.safetensors]

  fit_baselines:
    cmd: python -m stages.fit baselines
    params: [traits.selection, traits.per_class, seed, multi_label]
    deps: [artifacts/fingerprints/fit_baselines.json, artifacts/fingerprints/weights.json, artifacts/support.parquet,
           artifacts/support_features, artifacts/classes.parquet, artifacts/descriptions.parquet,
           artifacts/text_embeddings.parquet, artifacts/clusters.parquet, artifacts/entities.parquet, prompts/templates]
    outs: [artifacts/baselines]

  fit_own:
    cmd: python -m stages.fit own
    params: [options, seed, device, precision, multi_label]
    deps: [artifacts/fingerprints/fit_own.json, artifacts/support.parquet, artifacts/support_features,
           artifacts/classes.parquet, artifacts/descriptions.parquet, artifacts/text_embeddings.parquet,
           artifacts/clusters.parquet, artifacts/entities.parquet, prompts/templates]
    outs: [artifacts/own]

  # Small details

  fit_patches:
    cmd: python -m stages.fit_patches
    params: [data, dataset, shots, seed, method, multi_label, backbone, extra_encoders, crop, views, device, precision,
             domain, llm, traits, bct, fusion, patches, options, ecer.model, miss_at_most]
    deps: [artifacts/fingerprints/fit_patches.json, artifacts/fingerprints/weights.json, artifacts/fusion.safetensors,
           artifacts/support.parquet, artifacts/support_marks.parquet, artifacts/support_features,
           artifacts/classes.parquet, artifacts/descriptions.parquet, artifacts/text_embeddings.parquet,
           artifacts/clusters.parquet, artifacts/entities.parquet, prompts/templates, artifacts/sample_range.json]
    outs: [artifacts/patches.safetensors]

  # The results

  save_model:
    cmd: python -m stages.save_model
    params: [data, dataset, shots, seed, method, multi_label, backbone, extra_encoders, crop, views, device, precision,
             domain, llm, traits, bct, fusion, patches, options, ecer.model, miss_at_most]
    deps: [artifacts/fingerprints/save_model.json, artifacts/fingerprints/weights.json, artifacts/fusion.safetensors,
           artifacts/bct.safetensors, artifacts/baselines, artifacts/own, artifacts/unlabelled_features,
           artifacts/support.parquet, artifacts/support_features, artifacts/classes.parquet,
           artifacts/descriptions.parquet, artifacts/text_embeddings.parquet, artifacts/clusters.parquet,
           artifacts/entities.parquet, prompts/templates, artifacts/sample_range.json, artifacts/patches.safetensors]
    outs: [artifacts/model, artifacts/suspects.parquet, artifacts/pool.parquet]

  locate:
    cmd: python -m stages.locate
    params: [data, device, precision]
    deps: [artifacts/fingerprints/locate.json, artifacts/queries.parquet, artifacts/model]
    outs: [artifacts/query_patches.safetensors, artifacts/finds.parquet]

  evaluate:
    cmd: python -m stages.evaluate
    params: [method, methods, baselines, unlabelled, multi_label]
    deps: [artifacts/fingerprints/evaluate.json, artifacts/queries.parquet, artifacts/query_features, artifacts/model,
           artifacts/fusion.safetensors, artifacts/bct.safetensors, artifacts/bct_untrained.safetensors,
           artifacts/baselines, artifacts/own, artifacts/query_patches.safetensors]
    outs: [artifacts/metrics.json, artifacts/unlabelled.parquet, artifacts/predictions.parquet, artifacts/confusion.json]
    metrics: [artifacts/summary.json]

  report:
    cmd: python -m stages.report
    params: [data, layout, pattern, path_column, label_column, group_column, multi_label, exclude, dataset,
             class_names, unlabelled, shots, seed, method, methods, baselines, backbone, extra_encoders, crop, views,
             device, precision, descriptions, domain, llm, traits, bct, fusion, patches, options, miss_at_most,
             sample_range]
    deps: [artifacts/fingerprints/report.json, artifacts/model, artifacts/metrics.json, artifacts/unlabelled.parquet,
           artifacts/predictions.parquet, artifacts/suspects.parquet, artifacts/skipped.parquet,
           artifacts/queries.parquet, artifacts/support.parquet, artifacts/classes.parquet,
           artifacts/descriptions.parquet, artifacts/clusters.parquet, artifacts/cluster_map.parquet,
           artifacts/cluster_scores.parquet, artifacts/properties.parquet, artifacts/entities.parquet,
           artifacts/mpg_loss.json, artifacts/cache_loss.json, artifacts/finds.parquet]
    outs: [artifacts/report.html]

  # A small model that answers as the saved one does, if student.photos names a pile

  distil:
    cmd: python -m stages.distil
    params: [student, data, layout, pattern, path_column, group_column, exclude, device, precision]
    deps: [artifacts/fingerprints/distil.json, artifacts/fingerprints/student.json, artifacts/model,
           artifacts/images.parquet, artifacts/queries.parquet]
    outs: [artifacts/student]

  # Every listed method at each of sweep.shots and sweep.seeds

  sweep:
    cmd: python -m stages.sweep
    params: [sweep, data, layout, pattern, path_column, label_column, group_column, multi_label, exclude, dataset,
             class_names, unlabelled, method, methods, baselines, backbone, extra_encoders, crop, views, device,
             precision, descriptions, domain, traits, bct, fusion, options, ecer.model, sample_range]
    deps: [artifacts/fingerprints/sweep.json, artifacts/fingerprints/unlabelled.json,
           artifacts/fingerprints/weights.json, artifacts/images.parquet, artifacts/classes.parquet,
           artifacts/descriptions.parquet, prompts/templates]
    outs: [artifacts/sweep]

plots:
  - artifacts/sweep/curve.json: {template: sweep, x: shots, y: mean, title: Accuracy by shots}
  - artifacts/confusion.json: {template: confusion_normalized, x: predicted, y: label, title: Confusion}
  - artifacts/mpg_loss.json: {x: epoch, y: loss, title: MPG training}
  - artifacts/cache_loss.json: {x: epoch, y: loss, title: Cache training}
