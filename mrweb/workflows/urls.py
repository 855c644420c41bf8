from django.urls import path

from mrweb.workflows import library_views, views

app_name = "workflows"

urlpatterns = [
    path("", views.workflow_list, name="list"),
    path("new/", views.new, name="new"),
    path("import/", views.import_file, name="import"),
    path("examples/<slug:name>/", views.from_example, name="example"),
    path("library/", library_views.file_list, name="library"),
    path("library/new/", library_views.new_file, name="new_file"),
    path("library/<int:pk>/", library_views.file_page, name="file"),
    path("library/<int:pk>/delete/", library_views.delete_file, name="delete_file"),
    path("<int:pk>/", views.designer, name="designer"),
    path("<int:pk>/duplicate/", views.duplicate, name="duplicate"),
    path("<int:pk>/delete/", views.delete, name="delete"),
]
