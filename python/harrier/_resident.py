"""In an actor's process: its object, and the two functions that its calls are made of."""

from typing import Any

from harrier._errors import Error

objects: list[Any] = []  # has one, once the constructor has returned


def construct(kind: type, /, *args: Any, **kwargs: Any) -> None:
    objects.append(kind(*args, **kwargs))


def call(method: str, /, *args: Any, **kwargs: Any) -> Any:
    if not objects:
        raise Error("the actor has died: its constructor did not return", "actor_died")
    return getattr(objects[0], method)(*args, **kwargs)
