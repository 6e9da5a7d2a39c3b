from django.urls import path

from mirrors import views

urlpatterns = [
    path("", views.submit),
    path("jobs/<str:job_id>/", views.progress, name="progress"),
]
