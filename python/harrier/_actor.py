"""The public face of an actor."""

import inspect
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from types import TracebackType
from typing import Any, Literal, NoReturn

from harrier import _resident, _session
from harrier._actor_session import ActorSession
from harrier._errors import Error
from harrier._work import Work

Pickling = Callable[[Callable[..., object], tuple[Any, ...], dict[str, Any]], Work]


class Actor:
    """What ``Executor.actor`` returns. It has the methods of its class, and each of them returns a future.

    Calls run one at a time, in the order in which they were made, and never twice. If the actor dies, its unfinished
    and later calls fail with an ``Error`` whose code is ``actor_died``.
    """

    __module__ = "harrier"
    __slots__ = ("__kind", "__pickling", "__session", "__weakref__")  # so that they hide none of the class's names

    def __init__(self, kind: type, session: ActorSession, pickling: Pickling, /) -> None:
        self.__kind, self.__session, self.__pickling = kind, session, pickling
        weakref.finalize(self, session.close).atexit = False  # type: ignore[misc]  # the exit closes every session

    def __getattr__(self, name: str) -> Callable[..., Future[Any]]:
        method = None if name.startswith("__") else getattr(self.__kind, name, None)
        if not callable(method):
            raise AttributeError(f"{self.__kind.__name__} has no method {name!r}, and an actor offers only methods")
        if inspect.iscoroutinefunction(method):
            raise TypeError(f"an actor cannot await {name}; give it a plain method that calls asyncio.run")
        return lambda *args, **kwargs: self.__send(name, args, kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self.__send("__call__", args, kwargs)

    def __send(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Future[Any]:
        try:
            return self.__session.submit(self.__pickling(_resident.call, (method, *args), kwargs))
        except Error as refusal:
            return _session.failed(refusal)

    def close(self, *, cancel_futures: bool = False) -> None:
        """Wait for the unfinished calls, call the class's own ``close`` if it has one, and end the actor.

        With ``cancel_futures`` it is ended at once instead, even within a call.
        """
        session, last = self.__session, None
        if cancel_futures:
            session.cancel_all()
        if session.takes_calls() and callable(getattr(self.__kind, "close", None)):
            last = self.__send("close", (), {})
        session.close()
        try:
            ended = session.join()
        except KeyboardInterrupt:
            session.cancel_all()
            raise
        if ended and last:
            last.result()

    def __enter__(self) -> "Actor":
        return self

    def __exit__(
        self, exc_type: type[BaseException] | None, exc_val: BaseException | None, exc_tb: TracebackType | None
    ) -> Literal[False]:
        self.close(cancel_futures=isinstance(exc_val, KeyboardInterrupt))
        return False

    def __repr__(self) -> str:
        return f"<harrier.Actor of {self.__kind.__name__}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("only the program that made an actor can call it; pass on the futures of its calls instead")
