"""Work out what the listed methods need. Listing another one then reruns nothing that it does not change."""

from dataclasses import asdict

from stages.stage import run, write_json
from traitshot.config.settings import Settings
from traitshot.methods.needs import needed_by, require_multi_label_methods
from traitshot.methods.registry import method_named
from traitshot.model.pool import require_pool_reader


def plan(settings: Settings) -> None:
    if settings.unlabelled:
        require_pool_reader(settings)
    require_multi_label_methods(settings, *settings.all_methods)
    needs = needed_by(settings, *settings.all_methods)
    write_json("needs/extra_encoders", needs.settings.extra_encoders)
    write_json("needs/views", needs.settings.views)
    write_json("needs/inputs", {name: asdict(own) for name, own in needs.inputs.items()})
    write_json("needs/photos", any(method_named(name).needs_photos for name in settings.all_methods))


if __name__ == "__main__":
    run(plan)
