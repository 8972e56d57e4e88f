"""Build BCT-CLIP's class and property caches, and fine-tune them."""

from safetensors.torch import load_file

from stages.inputs import read_embeddings, read_support
from stages.stage import ARTIFACTS, read, run, write_losses
from traitshot.config.settings import Settings
from traitshot.encoders.runtime import choose_device
from traitshot.methods.bct import cache
from traitshot.methods.bct.mpg import MultiPropertyGenerator
from traitshot.traits.texts import name_vectors


def tune_cache(settings: Settings) -> None:
    mpg = MultiPropertyGenerator.from_state(load_file(ARTIFACTS / "mpg.safetensors"))
    support, names = read_support(patches=True), name_vectors(read("classes"), read_embeddings())
    tuned = cache.tune_cache(support, names, mpg, settings.bct.cache, settings.seed, choose_device(settings.device))
    tuned.untrained.write(ARTIFACTS / "bct_untrained.safetensors")
    tuned.trained.write(ARTIFACTS / "bct.safetensors")
    write_losses("cache_loss", tuned.losses)


if __name__ == "__main__":
    run(tune_cache)
