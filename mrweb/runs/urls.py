from django.urls import path

from mrweb.runs import traces, views
from mrweb.runs.backfills import views as backfills
from mrweb.runs.history import views as history
from mrweb.runs.schedules import views as schedules

app_name = "runs"
urlpatterns = [
    path("", views.run_list, name="list"),
    path("seen/", views.mark_seen, name="seen"),
    path("<int:pk>/", views.run_detail, name="detail"),
    path("<int:pk>/trace/", traces.start, name="start_trace"),
    path("traces/<int:pk>/", traces.detail, name="trace"),
    path("traces/<int:pk>/cancel/", traces.cancel, name="cancel_trace"),
    path("traces/<int:pk>/lines/", traces.download, name="trace_lines"),
    path("history/<int:pk>/", history.history, name="history"),
    path("latest/<int:pk>/<str:name>/", views.latest, name="latest"),
    path("compare/", history.compare, name="compare"),
    path("schedules/", schedules.schedule_list, name="schedules"),
    path("schedules/new/", schedules.schedule_new, name="schedule_new"),
    path("schedules/<int:pk>/", schedules.schedule_edit, name="schedule"),
    path("schedules/<int:pk>/delete/", schedules.schedule_delete, name="schedule_delete"),
    path("backfills/new/", backfills.new, name="backfill_new"),
    path("backfills/<int:pk>/", backfills.detail, name="backfill"),
    path("backfills/<int:pk>/cancel/", backfills.cancel, name="backfill_cancel"),
    path("combine/", views.combine, name="combine"),
]
