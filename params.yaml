# Change a value here, or for one experiment: dvc exp run -S shots=4
# `traitshot benchmark` reads this file too. Other commands do not, and take the same names with -S.

data: examples/fashion-mnist  # a folder or a table of labelled photos; DVC does not expand ~
layout: auto                  # how the data is read; `traitshot check` says what auto takes it for
pattern: null                 # what each part of a path means, such as "{split}/{label}/**"
path_column: null             # a table's column of photos, where its header does not tell
label_column: null            # its column of labels
group_column: null            # its column that joins related photos, such as a patient's
multi_label: false            # a photo may have several labels, or none; only `method` is then fitted
exclude: []                   # files to leave out, as globs such as "*_mask.png"
dataset: auto                 # the known data set whose templates and traits are used: auto, none or its name
class_names: prompts/none     # a table of label and readable name; prompts/none means no file
unlabelled: prompts/none      # a folder or table of unlabelled photos to learn from too
shots: 16                     # photos per class, or all
seed: 1                       # which shots are drawn, and how training starts

method: fusion                # the model that is saved: fusion, traits, bct, a baseline or your own
methods: [fusion, traits, bct]  # a run fits these, the baselines and `method`, and no others
baselines: [zero_shot, zero_shot_descriptions, prototype, linear_probe, tip_adapter, tip_adapter_f, gda]
miss_at_most: []              # an operating point for the saved model, as in [defective=5%]

sweep:                        # the same methods again, for a table of means and spreads in artifacts/sweep
  shots: []                   # such as [1, 2, 4, 8, 16]; [] for no sweep
  seeds: [1, 2, 3]

backbone: ViT-B-32            # any open_clip, timm or transformers vision model (docs/methods.md)
extra_encoders: [ViT-B-16-SigLIP2]  # more such models beside the backbone; [] for none
crop: whole                   # whole, or centre for the central square that the papers use
sample_range: auto            # [black, white] of 16-bit photos that declare none; auto measures the training photos
views: 4                      # views of each support photo: the plain one, then random crops
device: auto                  # auto, cpu, cuda, cuda:N or mps
precision: auto               # auto, fp32, bf16 or fp16; auto is the cheapest that the device has, with int8
executor: local               # local, or ray to encode images on Ray Data (docs/experiments.md)

descriptions: prompts/none    # a JSON file or table of each class's traits; prompts/none means no file
domain: null                  # tells the LLM the kind of image, as in "satellite"; null uses the data set's

llm:
  model: null                 # a litellm model, local, or local/HUB_NAME; null calls no LLM
  api_base: null              # the address of your own server
  properties: 15              # properties to ask for per class
  entities: 15                # entities to ask for per class
  temperature: null           # null leaves it to the provider
  max_tokens: 2048            # the longest reply; null sends no limit
  concurrency: 8              # requests at a time
  timeout: 60                 # seconds per request
  retries: 4                  # further attempts after the first

traits:
  use: given                  # given, or an ablation: bank, shuffled, none
  selection: discriminative   # how photos choose traits: discriminative, or paper for BCT-CLIP's Eq. 4
  extra_classes: auto         # whether a described class without photos is a class: auto, true or false
  per_class: 8                # the most traits that the `traits` method reads for a class
  clusters: auto              # auto for about ten phrases each, a number, paper for BCT-CLIP's own way, or none
  top_m: 3                    # BCT-CLIP's M: clusters that a class keeps, and property tokens
  phrases: 5                  # phrases kept from each of those clusters
  confusions: 5               # the classes most confused with each class, which supply BCT-CLIP's hard negatives
  top_k: 10                   # K: entities that a class keeps

bct:
  mpg:                        # the multi-property generator, which makes the property tokens (docs/methods.md)
    layers: 2
    temperature: 0.3          # of the contrastive loss
    negatives: 100            # captions of other classes in that loss
    hard_share: [0.1, 0.4]    # the share of hard negatives in the first and the last epoch; [0, 0] for none
    focus: 0.3                # weight of the loss that separates the property tokens; 0 for the paper's loss alone
    epochs: 30
    batch_size: 16
    max_steps_per_epoch: 100  # past this, batches are larger than batch_size
    learning_rate: 0.0005
  cache:                      # the two caches of class means that are added to zero-shot CLIP
    alpha: 0.1                # the property cache's weight at the start
    beta: 0.1                 # the class cache's
    sharpness: 5.5            # how fast a cache's affinity falls with the cosine
    epochs: 15
    batch_size: 64
    learning_rate: 0.004

fusion:
  max_photos: 16000           # past this the largest classes are cut; memory grows with its square
  cascade: true               # the extra encoders see only the photos that the backbone is unsure of

patches:                      # small details, which fusion learns from marks (docs/details.md)
  encoder: facebook/dinov2-small  # a vision transformer that reads the tiles; null looks for no details
  zoom: auto                  # how much photos are enlarged before they are cut; auto follows the marks

student:                      # a small model in artifacts/student, taught by the saved one (docs/deploying.md)
  photos: prompts/none        # a folder or table of unlabelled photos; prompts/none means no student
  size: null                  # the side of its view in pixels; null is 160, or 96 for tiny photos

options: {}                   # any settings of your own methods

ecer:                         # the second pipeline: add it with `traitshot init . --ecer` (docs/ecer.md)
  preset: clip                # clip, demo, cpu or paper; it fills in every null from images_per_class on
  model: artifacts/ecer/model # the trained model that `fit --method ecer` uses
  data: examples/fashion-mnist  # the benchmark, in any layout; its classes are split three ways
  split: auto                 # auto, cifar-fs, fc100 or miniimagenet
  test_data: prompts/none     # test on every class of this data instead; prompts/none means no other data
  class_names: prompts/none   # as above, for this pipeline's classes
  descriptions: prompts/none  # as above; only its entities are used
  captions:
    file: prompts/none        # a table of path and caption; prompts/none means no file
    model: null               # a vision model through litellm; with neither, captions are composed from entities
  clip: ViT-B-32              # embeds the texts, and is the frozen backbone
  top_k: 10                   # K: entities that a class keeps; 0 for the name alone
  processes: 1                # how many train together, each on its own GPU
  images_per_class: null      # at most this many, or all
  network:
    backbone: null            # resnet12, visformer, or clip for the frozen one
    widths: null              # of ResNet-12's four blocks
    size: null                # an image's side in pixels; clip has its own
    grid: null                # SVPE reads maps averaged down to at most this many positions per side
    pooled: null              # an image's feature joins the means of this many of the last blocks; the paper has 1
    power: null               # features are raised to this before they are compared; 1 leaves them as they are
  pretrain:
    epochs: null              # passes over the base images
    batch_size: null          # images per step, over all processes
    optimiser: null           # sgd or adam
    learning_rate: null       # at its peak
    global_weight: null       # λ; 0 switches the global loss off
    local_weight: null        # η; 0 switches the local loss off
    adapter: null             # true maps texts to the image space, false the other way
    compile: null             # torch.compile the step, for a long run on a GPU
  pvsa:                       # the module that corrects a prototype with the words
    blocks: null              # SVPE runs at this many of the last blocks, from 0 to 4
    calibration: null         # false leaves out the fusion with the support feature
    residual: null            # true adds that fusion to each branch, and false replaces the branch by it
    alpha: null               # the support feature's weight in a prototype; β is the rest
    width: null               # of each branch
    hidden: null              # of each fusion layer
    dropout: null             # in each fusion layer
    shortcut: null            # add a linear map from the words to the class centre, which the paper lacks
    trust: null               # weigh the words by how well each task's support set bears them out
    whitening: null           # damps the variation within a class: from 0 for none, to nearly 1
  finetune:
    epochs: null              # each ends with a validation
    steps: null               # per epoch, each on one episode
    ways: null                # of the training episodes
    learning_rate: null       # PVSA's, at its peak
    backbone_rate: null       # the backbone's; 0 trains from features that are computed once
    temperature: null         # of the episode loss
    centre_weight: null       # of a loss that pulls the semantic term to its class's centre; the paper has none
    tune_alpha: null          # choose alpha on the validation classes
  evaluation:
    ways: null                # classes per episode; null is 5 (3 in demo), or all if there are fewer
    shots: 1                  # support images per class
    queries: 15               # query images per class
    episodes: 600             # drawn by seed
