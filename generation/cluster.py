"""Generate the campaign on an HTCondor or Slurm cluster, with dask-jobqueue.

python generation/cluster.py slurm /shared/samples --jobs 100 [--queue short] [--dry-run]

Any other verb runs on such a cluster too: pass it `scheduler=client`.
"""

import argparse
from pathlib import Path

from campaign import CAMPAIGN, produce
from dask_jobqueue import HTCondorCluster, SLURMCluster
from dask_jobqueue.core import JobQueueCluster


def batch_cluster(system: str, queue: str | None = None) -> JobQueueCluster:
    """Workers of one core each, as Pythia runs once in a process."""
    worker = {"cores": 1, "memory": "2GB", "scheduler_options": {"dashboard_address": None}}
    if system == "htcondor":
        flavour = {"+JobFlavour": f'"{queue}"'} if queue else {}
        return HTCondorCluster(**worker, disk="1GB", job_extra_directives=flavour)
    return SLURMCluster(**worker, queue=queue, walltime="04:00:00")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=["htcondor", "slurm"])
    parser.add_argument("folder", type=Path, help="on a file system that the workers share")
    parser.add_argument("--only", nargs="+", choices=list(CAMPAIGN), default=list(CAMPAIGN))
    parser.add_argument("--jobs", type=int, default=20)
    parser.add_argument("--queue", help="Slurm's partition, or HTCondor's job flavour")
    parser.add_argument("--dry-run", action="store_true", help="print the job script and stop")
    args = parser.parse_args()
    with batch_cluster(args.system, args.queue) as cluster:
        print(cluster.job_script())
        if not args.dry_run:
            cluster.scale(jobs=args.jobs)
            with cluster.get_client() as client:
                produce(args.folder, args.only, scheduler=client)
