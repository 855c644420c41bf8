from django.urls import path

from mrweb.runs import traces, views
from mrweb.runs.history import views as history

app_name = "runs"
urlpatterns = [
    path("", views.run_list, name="list"),
    path("<int:pk>/", views.run_detail, name="detail"),
    path("<int:pk>/trace/", traces.start, name="start_trace"),
    path("traces/<int:pk>/", traces.detail, name="trace"),
    path("traces/<int:pk>/cancel/", traces.cancel, name="cancel_trace"),
    path("traces/<int:pk>/lines/", traces.download, name="trace_lines"),
    path("history/<int:pk>/", history.history, name="history"),
    path("compare/", history.compare, name="compare"),
    path("schedules/", views.schedule_list, name="schedules"),
    path("schedules/new/", views.schedule_new, name="schedule_new"),
    path("schedules/<int:pk>/", views.schedule_edit, name="schedule"),
    path("schedules/<int:pk>/delete/", views.schedule_delete, name="schedule_delete"),
    path("combine/", views.combine, name="combine"),
]
