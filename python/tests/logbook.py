"""An actor's class, in a module that a worker can import without pytest."""


class Log:
    def __init__(self, *first):
        self.items = list(first)

    def add(self, item=None):
        self.items.append(item)
        return len(self.items)

    def read(self):
        return self.items

    def run(self, function, *args):
        return function(*args)

    def __call__(self, method):
        return method

    async def later(self):
        pass
