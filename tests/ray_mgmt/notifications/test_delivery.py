"""Retries, leases, time-outs and folding."""

import pytest

from ray_mgmt.notifications import actions, delivery, transports
from ray_mgmt.notifications.models import Channel, Delivery
from tests.console.helpers import SYSTEM
from tests.ray_mgmt.notifications.world import FAILED, SIGNING_SECRET, SUCCEEDED, TRACEBACK
from tests.support.receiver import Receiver


def test_it_is_retried_later_and_later_with_one_id_and_then_given_up(world, receiver):
    world.follow()
    receiver.reply = 503, "down"
    world.fail()
    world.deliver()
    for attempts, pause in enumerate(delivery.RETRY_AFTER, 1):
        world.deliver(seconds=pause.total_seconds() / 10)
        assert (len(receiver.received), Delivery.objects.get().state) == (attempts, "waiting")
        world.deliver(seconds=pause.total_seconds())
    world.deliver(days=1)

    failed = Delivery.objects.get()
    assert (failed.state, failed.attempts, len(receiver.received)) == ("failed", 9, 9)
    assert {request.headers["Raydeck-Delivery"] for request in receiver.received} == {str(failed.pk)}


def test_mending_a_channel_sends_what_waits(world, receiver, closed_url):
    channel = world.channel(user="developer", url=closed_url)
    world.subscribe()
    world.fail()
    for _attempt in range(3):
        world.deliver(seconds=40)
    assert Delivery.objects.get().problem == "The console could not connect to the server."

    actions.change_channel(SYSTEM, channel, {"url": f"{receiver.url}/new", "secret": SIGNING_SECRET}, "")
    world.deliver(seconds=31)
    assert (world.told, Delivery.objects.get().state, Channel.objects.get().problem) == (
        [("new", "train")],
        "delivered",
        "",
    )


def test_a_claimed_delivery_is_left_alone_until_its_lease_ends(world, monkeypatch):
    world.follow()
    world.fail()
    with monkeypatch.context() as patch:
        patch.setattr(delivery, "send_due", delivery.claim_next)
        world.deliver()
    world.deliver(seconds=5)
    assert (world.told, Delivery.objects.get().state) == ([], "waiting")

    world.deliver(seconds=delivery.LEASE.total_seconds())
    assert (world.told, Delivery.objects.get().state) == ([("developer", "train")], "delivered")


@pytest.mark.slow
def test_a_server_that_hangs_holds_up_no_other_channel(world, monkeypatch):
    monkeypatch.setattr(transports, "TIMEOUT_SECONDS", 3)
    with Receiver() as hanging:
        hanging.answering.clear()
        for name, address in {"a": {"url": hanging.url}, "b": {}, "c": {"url": hanging.url}}.items():
            world.channel(name, user="developer", **address)
            world.subscribe(channel=name)
        world.fail()
        world.deliver()

    assert world.told == [("b", "train")]
    first, *others = Channel.objects.order_by("tried_at")
    assert first.name == "b"
    assert [item.problem for item in others] == ["The server did not answer within 3 seconds."] * 2


@pytest.mark.slow
def test_a_sweep_that_fails_over_five_minutes_is_a_few_messages(world, receiver):
    world.follow()
    for wave in range(20):
        world.watch(*(world.job(f"trial-{wave}-{number}") for number in range(25)))
        world.deliver(seconds=15)
    for _round in range(3):
        world.deliver(minutes=5)

    assert len(receiver.received) <= 6
    assert len(world.told) == len(set(world.told)) == 500
    largest = max((request.json for request in receiver.received), key=lambda body: len(body["events"]))
    assert largest["title"] == f"{len(largest['events'])} jobs failed"
    assert largest["text"].count("Cause: ") == 1
    assert f"{len(largest['events']) - 1} more like it: trial-" in largest["text"]


def test_a_folded_message_quotes_the_evidence_once_for_each_cause(world, receiver):
    world.follow()
    for number in range(3):
        world.fail(f"trial-{number}")
    world.deliver()

    (message,) = (request.json for request in receiver.received)
    assert len(message["events"]) == 3
    assert message["text"].count("| ValueError: no rows for ") == 1


def test_what_comes_soon_after_a_message_is_folded_into_the_next(world, receiver):
    world.follow("job_ended")
    for name in ("first", "second", "third"):
        world.fail(name, status=SUCCEEDED)
        world.deliver(seconds=1)
    world.deliver(seconds=15)

    assert [[event["name"] for event in request.json["events"]] for request in receiver.received] == [
        ["first"],
        ["second", "third"],
    ]


def test_a_folded_message_names_each_cause_that_differs(world, receiver):
    world.channel("room", kind="wecom", user="developer", url=f"{receiver.url}/cgi-bin/webhook/send?key=k")
    world.subscribe("developer", "room")
    receiver.reply = (200, '{"errcode": 0}')
    errors = {"a": "KeyError: 1", "b": "KeyError: 2", "c": "ZeroDivisionError: by zero"}
    for name, error in errors.items():
        message = TRACEBACK.rpartition("ValueError")[0] + error
        world.fail(f"job-{name}", status=FAILED | {"message": message})
    world.deliver()

    text = "".join(request.body.decode() for request in receiver.received)
    assert (text.count("raised KeyError"), text.count("raised ZeroDivisionError")) == (1, 1)
