import pickle

from keras_nmt.cli.messages import format_flag
from keras_nmt.errors import Parameter, UserError


def test_parameters_render_as_arguments_in_the_library_and_as_flags_in_commands():
    error = UserError(t"Read {1234:,} of {'a'!r}. Use {Parameter('top_k', 5)} or {Parameter('resume', True)}.")
    assert str(error) == "Read 1,234 of 'a'. Use `top_k=5` or `resume=True`."
    assert error.message.render(format_flag) == "Read 1,234 of 'a'. Use --top-k 5 or --resume."
    assert error.parameters == ["top_k", "resume"]


def test_parameters_survive_nesting_and_pickling():
    cause = UserError(t"Set {Parameter('encoding')}.")
    error = pickle.loads(pickle.dumps(UserError(t"a.tsv: {cause}")))
    assert error.message.render(format_flag) == "a.tsv: Set --encoding."
