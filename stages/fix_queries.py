"""Fix the query set, which neither the seed nor the shots can move."""

from stages.stage import read, run, write
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.data.splits import query_set


def fix_queries(settings: Settings) -> None:
    queries = query_set(read("images"))
    if queries.empty:
        raise TraitshotError(
            "Every class has one photo, or one group of related photos, which leaves none to evaluate on. "
            "Add photos, or use `traitshot fit`."
        )
    write("queries", queries)


if __name__ == "__main__":
    run(fix_queries)
