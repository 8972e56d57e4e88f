from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import VECTORS, usual_name
from traitshot.encoders.passes import Pass


def extractor_of(*encoders, crop="centre", outputs=VECTORS):
    """Of these very objects, where `Extractor.of` would share the ones that the process has loaded."""
    views = [encoder.spec.preprocessing.cropped(crop) for encoder in encoders]
    return Extractor([Pass(usual_name(n), own, outputs, views[n]) for n, own in enumerate(encoders)])
