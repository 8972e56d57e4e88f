# Change a value here, or for one experiment: dvc exp run -S shots=4
# `traitshot fit` and `traitshot benchmark` take the same names with -S.

data: examples/fashion-mnist  # a folder or a table, in any layout of docs/data.md
class_names: prompts/none     # a table of label and readable name; prompts/none means no file
shots: 16                     # photos a class, or all
seed: 1                       # which shots are drawn, and how training starts

method: fusion                # the model that is saved: fusion, bct or one of the baselines
baselines: [zero_shot, zero_shot_descriptions, prototype, linear_probe, tip_adapter, tip_adapter_f, gda]

backbone: ViT-B-32            # RN50, RN101, ViT-B-32, ViT-B-16 (OpenAI's weights), or open_clip's NAME:TAG
extra_encoders: [facebook/dinov2-small]  # image-only hub models beside the backbone; [] for none
views: 4                      # views of each support photo: the plain one, then random crops
device: auto                  # auto, cpu, cuda, cuda:N or mps
precision: auto               # auto, fp32, bf16 or fp16; auto is the cheapest that the device has in hardware

descriptions: prompts/none    # a JSON file or table of each class's traits; prompts/none means no file
domain: null                  # tells the LLM the kind of image, as in "satellite"; null uses the data set's

llm:
  model: null                 # a litellm model, or local/HUB_NAME; null calls no LLM
  api_base: null              # the address of your own server
  properties: 15              # phrases to ask for, a class
  entities: 15
  temperature: null           # null leaves it to the provider
  max_tokens: 2048
  concurrency: 8              # requests at a time
  timeout: 60                 # seconds a request
  retries: 4

traits:
  use: given                  # given, or an ablation: bank, shuffled, none
  clusters: auto              # k of k-means; auto is half the classes, with floors; none skips clustering
  top_m: 3                    # M: clusters that a class keeps, and property tokens
  phrases: 5                  # phrases kept from each of those clusters
  confusions: 5               # confusion classes, which supply the hard negatives
  top_k: 10                   # K: entities that a class keeps

bct:
  mpg:
    layers: 2
    temperature: 0.3
    negatives: 100
    hard_share: [0.1, 0.4]    # in the first and the last epoch; [0, 0] for no hard negatives
    epochs: 30
    batch_size: 16
    learning_rate: 0.0005
  cache:
    alpha: 0.1                # the property cache's weight at the start
    beta: 0.1                 # the class cache's
    sharpness: 5.5
    epochs: 15
    batch_size: 64
    learning_rate: 0.004

fusion:
  max_photos: 16000            # past this the largest classes are cut; memory grows with its square
