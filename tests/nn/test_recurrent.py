import numpy as np
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from edu_dist.nn.recurrent import Recurrent
from edu_dist.tokens.batch import Layout

LENGTHS = [2, 5, 1, 5, 3]
LAYOUT = Layout.of(np.array(LENGTHS))


def test_outputs_states_and_gradients_are_those_of_torchs_lstm():
    lstm, x = Recurrent(4, 6, layers=2, rate=0.0, bidirectional=True), torch.randn(16, 4, requires_grad=True)
    first = torch.randn(4, 5, 6), torch.randn(4, 5, 6)
    found, last = lstm(x, LAYOUT, first)
    packed, expected_last = torch.nn.LSTM.forward(lstm, pack_sequence(x.split(LENGTHS), enforce_sorted=False), first)
    expected = torch.cat(unpack_sequence(packed))
    torch.testing.assert_close((found, last), (expected, expected_last))
    torch.testing.assert_close(*(torch.autograd.grad(each.square().sum(), x) for each in (found, expected)))


def test_under_bf16_autocast_the_kernel_gets_bf16_with_autocast_off(monkeypatch):
    """With autocast on, CUDA would cast to fp16, whatever type was asked for."""
    calls, real = [], torch.lstm

    def lstm(inputs, batch_sizes, state, weights, *options):
        calls.append(({tensor.dtype for tensor in (inputs, *state, *weights)}, torch.is_autocast_enabled("cpu")))
        return real(inputs, batch_sizes, state, weights, *options)

    monkeypatch.setattr(torch, "lstm", lstm)
    with torch.autocast("cpu", torch.bfloat16):
        Recurrent(4, 6, layers=1, rate=0.0)(torch.randn(16, 4), LAYOUT)
    assert calls == [({torch.bfloat16}, False)]
