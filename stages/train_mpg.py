"""Train BCT-CLIP's Multi-Property Generator."""

from stages.lineup import methods_of
from stages.stage import ARTIFACTS, leave_unused, only_good, read, run, write_losses
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError


def train_mpg(settings: Settings) -> None:
    if only_good() or not methods_of("train_mpg", settings):
        return leave_unused("mpg.safetensors", "mpg_loss.json")
    if read("properties").empty:
        raise TraitshotError("bct needs a backbone that reads text. Choose a CLIP backbone, or leave out bct.")
    from safetensors.torch import save_file

    from stages.inputs import read_selection, read_support
    from traitshot.encoders.runtime import choose_device
    from traitshot.methods.bct import contrastive

    support, device = read_support(["embedding", "patches"]), choose_device(settings.device)
    mpg, losses = contrastive.train_mpg(support, read_selection(), settings.bct.mpg, settings.seed, device)
    save_file(mpg.state_dict(), ARTIFACTS / "mpg.safetensors")
    return write_losses("mpg_loss", losses)


if __name__ == "__main__":
    run(train_mpg)
