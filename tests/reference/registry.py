"""Which twin stands for each layer class, and the examples that it is tested on."""

TWINS = {}
EXAMPLES = {}


class Example:
    """A layer's arguments, for images of 5×7 or a little more, with any number of channels.

    An argument may be a function of the number of channels. A layer that takes more than one
    tensor needs `connect(make, layers, x)`, which returns its output; `make` creates the layer,
    with any further arguments first. `fixed_size` says that the image's size cannot be left free.
    """

    def __init__(self, *arguments, connect=None, fixed_size=False, **settings):
        self.arguments, self.settings, self.fixed_size = arguments, settings, fixed_size
        self.connect = connect or (lambda make, layers, x: make()(x))


def twin(class_name, *examples):
    """Declares a function to be the twin of a layer class."""

    def register(function):
        assert class_name not in TWINS, f"{class_name} has two twins"
        TWINS[class_name], EXAMPLES[class_name] = function, examples
        return function

    return register
