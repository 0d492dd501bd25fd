from console.web.forms.api_calls import CLUSTER, simple_call
from ray_mgmt.isolation import views
from ray_mgmt.isolation.serializers import NetworkTest

FORMS = [(views.network_test, simple_call("POST", f"{CLUSTER}isolation/test/", NetworkTest))]
