from django.conf import settings
from django.http import Http404
from django.shortcuts import redirect, render

import ingest
from mirrors.tasks import record_request

client = ingest.Client(settings.INGEST_BROKER_URL)


def submit(request):
    if request.method != "POST":
        return render(request, "submit.html")
    source = request.POST.get("source", "")
    try:
        # A visitor typed the source: `restricted` keeps it from local paths and private hosts.
        job = client.submit([source], to=settings.INGEST_LAKE, restricted=True)
    except ingest.IngestError as error:
        status = 400 if isinstance(error, ingest.UsageError) else 503
        return render(request, "submit.html", {"source": source, "error": error}, status=status)
    record_request.delay(job.id, source)
    return redirect("progress", job.id)


def progress(request, job_id):
    try:
        report = client.job(job_id).status(limit=100)
    except ingest.IngestError as error:
        raise Http404(str(error)) from None
    return render(request, "progress.html", {"report": report, "done": sum(report.counts.values())})
