from django.urls import path

from mrweb.connections import views

app_name = "connections"
urlpatterns = [
    path("<int:pk>/", views.browse, name="browse"),
    path("<int:pk>/test/", views.test, name="test"),
]
