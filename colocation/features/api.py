from typing import Any

from colocation.features.states import FeatureState, states_of
from colocation.pages import enter
from console.web.replies import Listing, shape


class Features(Listing):
    serializer_class = shape(FeatureState)

    def get_queryset(self) -> Any:
        return states_of(enter(self.request, self.kwargs["cluster"])[1])
