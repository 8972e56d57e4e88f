"""Group all the classes' properties by k-means."""

from stages.inputs import read_embeddings
from stages.stage import read, run, write
from traitshot.config.settings import Settings
from traitshot.traits.clusters import cluster_map, cluster_properties


def cluster(settings: Settings) -> None:
    embeddings = read_embeddings()
    clusters = cluster_properties(read("descriptions"), embeddings, len(read("classes")), settings.traits)
    write("clusters", clusters)
    write("cluster_map", cluster_map(clusters, embeddings))


if __name__ == "__main__":
    run(cluster)
