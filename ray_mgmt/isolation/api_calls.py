from console.web.forms.api_calls import CLUSTER, plainly
from ray_mgmt.isolation import views
from ray_mgmt.isolation.serializers import NetworkTest

FORMS = [(views.network_test, plainly("POST", f"{CLUSTER}isolation/test/", NetworkTest))]
