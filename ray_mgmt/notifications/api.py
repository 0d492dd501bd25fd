"""The API routes of channels, subscriptions and deliveries."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.accounts.access import Access
from console.accounts.roles import Role
from console.web.api.etags import IF_MATCH, if_match, with_etag
from ray_mgmt.notifications import actions, serializers
from ray_mgmt.notifications.models import Channel, Delivery, Subscription
from ray_mgmt.notifications.views import console_url


def _detail(channel: Channel, status: int = 200) -> Response:
    return with_etag(Response(serializers.ChannelDetailSerializer(channel).data, status=status), channel.revision)


class ChannelList(generics.ListAPIView[Channel]):
    """The channels on which the caller may subscribe. An administrator gets all."""

    serializer_class = serializers.ChannelSerializer
    queryset = Channel.objects.none()

    def get_queryset(self) -> QuerySet[Channel]:
        return actions.usable_channels(Access.of(self.request))

    @extend_schema(request=serializers.NewChannel, responses={201: serializers.ChannelDetailSerializer})
    def post(self, request: Request) -> Response:
        """Add a channel. E-mail takes `host`, `sender` and its server's settings; others take `url` and `secret`."""
        access = Access.of(request)
        access.require(Role.ADMINISTRATOR)
        values = serializers.NewChannel.checked(request.data).validated_data
        return _detail(actions.create_channel(access, values, console_url(request)), status=201)


class ChannelDetail(APIView):
    @extend_schema(responses=serializers.ChannelDetailSerializer)
    def get(self, request: Request, name: str) -> Response:
        """One channel, without its secrets."""
        return _detail(actions.find_channel(Access.of(request), name))

    @extend_schema(
        request=serializers.ChannelChange, responses=serializers.ChannelDetailSerializer, parameters=[IF_MATCH]
    )
    def patch(self, request: Request, name: str) -> Response:
        """Change the channel. A secret that is left out stays, unless the address or the server changes."""
        access = Access.of(request)
        channel = actions.find_channel(access, name)
        values = serializers.ChannelChange.checked(request.data).validated_data
        return _detail(actions.change_channel(access, channel, values, console_url(request), if_match(request)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        """Delete the channel, with its subscriptions and deliveries."""
        access = Access.of(request)
        actions.delete_channel(access, actions.find_channel(access, name))
        return Response(status=204)


class SendTest(APIView):
    @extend_schema(request=serializers.ChannelTest, responses=serializers.ChannelTestResultSerializer)
    def post(self, request: Request, name: str) -> Response:
        """Send a test message, and wait up to 10 seconds for the outcome."""
        access = Access.of(request)
        channel = actions.find_channel(access, name)
        error = actions.send_test(access, channel, **serializers.ChannelTest.checked(request.data).validated_data)
        problem, detail = (error.problem, error.detail) if error else ("", "")
        return Response({"delivered": error is None, "problem": problem, "detail": detail})


class SubscriptionList(generics.ListAPIView[Subscription]):
    """The subscriptions of the caller and of their teams. An administrator gets all."""

    serializer_class = serializers.SubscriptionSerializer
    queryset = Subscription.objects.none()

    def get_queryset(self) -> QuerySet[Subscription]:
        return actions.visible_subscriptions(Access.of(self.request))

    @extend_schema(request=serializers.NewSubscription, responses={201: serializers.SubscriptionSerializer})
    def post(self, request: Request) -> Response:
        """Subscribe the caller, or a team that they are in."""
        values = serializers.NewSubscription.checked(request.data).validated_data
        return Response(serializers.SubscriptionSerializer(actions.subscribe(Access.of(request), values)).data, 201)


class SubscriptionDetail(APIView):
    @extend_schema(responses=serializers.SubscriptionSerializer)
    def get(self, request: Request, id: int) -> Response:
        """One subscription."""
        return Response(serializers.SubscriptionSerializer(actions.find_subscription(Access.of(request), id)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Unsubscribe."""
        access = Access.of(request)
        actions.unsubscribe(access, actions.find_subscription(access, id))
        return Response(status=204)


class DeliveryList(generics.ListAPIView[Delivery]):
    """The messages of the last 30 days for the caller's subscriptions, newest first. An administrator gets all."""

    serializer_class = serializers.NotificationDeliverySerializer
    queryset = Delivery.objects.none()
    filterset_class = serializers.DeliveryFilter

    def get_queryset(self) -> QuerySet[Delivery]:
        return actions.visible_deliveries(Access.of(self.request))

    def get_serializer_context(self) -> dict[str, Any]:
        is_described = getattr(self, "swagger_fake_view", False)
        return {**super().get_serializer_context(), "access": None if is_described else Access.of(self.request)}
