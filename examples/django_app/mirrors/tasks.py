from celery import shared_task
from celery.utils.log import get_task_logger


@shared_task
def record_request(job_id, source):
    """The site's own work, on its own worker: `celery -A mirrors worker`."""
    get_task_logger(__name__).warning("Job %s was asked to mirror %s.", job_id, source)
