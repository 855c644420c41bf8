from django.urls import path

from mrweb.alerts import views

app_name = "alerts"
urlpatterns = [
    path("", views.alert_list, name="list"),
    path("retry/", views.retry, name="retry"),
    path("channels/<int:pk>/test/", views.test, name="test"),
    path("workflows/<int:pk>/", views.rule, name="rule"),
]
