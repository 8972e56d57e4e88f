"""Build BCT-CLIP's class and property caches, and fine-tune them."""

from stages.lineup import methods_of
from stages.stage import ARTIFACTS, leave_unused, only_good, read, run, write_losses
from traitshot.config.settings import Settings


def tune_cache(settings: Settings) -> None:
    if only_good() or not methods_of("tune_cache", settings):
        return leave_unused("bct.safetensors", "bct_untrained.safetensors", "cache_loss.json")
    from safetensors.torch import load_file

    from stages.inputs import WORDS, read_support
    from traitshot.encoders.runtime import choose_device
    from traitshot.methods.bct import cache
    from traitshot.methods.bct.mpg import MultiPropertyGenerator
    from traitshot.methods.head_files import write_head
    from traitshot.traits.preparing import read_words
    from traitshot.traits.texts import name_vectors

    mpg = MultiPropertyGenerator.from_state(load_file(ARTIFACTS / "mpg.safetensors"))
    support, names = (
        read_support(["embedding", "patches"]),
        name_vectors(read("classes"), read_words(WORDS)["embedding"]),
    )
    tuned = cache.tune_cache(support, names, mpg, settings.bct.cache, settings.seed, choose_device(settings.device))
    write_head(tuned.untrained, ARTIFACTS / "bct_untrained.safetensors")
    write_head(tuned.trained, ARTIFACTS / "bct.safetensors")
    return write_losses("cache_loss", tuned.losses)


if __name__ == "__main__":
    run(tune_cache)
