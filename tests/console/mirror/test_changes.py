from console.mirror.changes import Change, ChangeSet, ObjectKey


def scope_of(*changes):
    scope = ChangeSet()
    scope.add(changes)
    return scope


def test_it_covers_what_was_touched_with_its_owner_or_else_the_namespace():
    scope = scope_of(Change("a", ("pod", "owner")), Change("b"), Change("c", ("new", ""), "presence"))
    asked = [("a", "pod"), ("a", "owner"), ("b", "any"), ("c", "new"), ("a", "other"), ("c", "pod"), ("c", "")]
    assert [scope.covers(ObjectKey(*object_key)) for object_key in asked] == [True] * 4 + [False] * 3
    assert (scope.namespaces, scope.created_or_deleted_in) == ({"a", "b", "c"}, {"c"})


def test_many_objects_give_way_to_their_namespaces():
    scope = scope_of(*(Change("a", (str(number),)) for number in range(5000)))
    assert (scope.whole_namespaces, scope.objects) == ({"a"}, set())
