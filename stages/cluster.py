"""Group all the classes' properties by k-means."""

from stages.inputs import read_embeddings
from stages.stage import read, run, write
from traitshot.config import Settings
from traitshot.traits.clusters import cluster_properties


def cluster(settings: Settings) -> None:
    classes, count = len(read("classes")), settings.traits.clusters
    write("clusters", cluster_properties(read("descriptions"), read_embeddings(), classes, count))


if __name__ == "__main__":
    run(cluster)
