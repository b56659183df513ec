"""The stages of the check, the most telling first. Each command has a process of its own, since CUDA's errors last."""

from typing import NamedTuple


class Command(NamedTuple):
    """Arguments of `python`, as a shell would split them."""

    on_gpu: str
    rehearsal: str | None  # None if it would take long on a CPU, and run little that another command does not


def _tests(file: str, only: str = "", rehearsed: str = "") -> Command:
    """`only` and `rehearsed` are pytest's -k. A rehearsal has tiny models, which tests/gpu/support.py chooses."""

    def command(selection: str) -> str:
        return f"-m pytest -v --tb=short tests/gpu/{file}" + (f" -k '{selection}'" if selection else "")

    return Command(command(only), command(rehearsed or only))


def _benchmark(arguments: str, rehearsal: str | None = None) -> Command:
    command = "tools/bench.py --json"
    return Command(f"{command} --precision bf16 {arguments}", rehearsal and f"{command} --steps 1 {rehearsal}")


STAGES = {
    "chat": [
        _tests("test_kernels.py"),
        _tests("test_chat.py"),
        _tests("test_out_of_memory.py"),
    ],
    "qlora-8b": [_tests("test_large.py", "8b and nf4")],
    "serve": [_tests("test_serve.py")],
    "audit-teach": [_tests("test_characters.py")],
    "edu": [
        _tests("test_models.py", rehearsed="edu-bert or cvae-t"),
        _tests("test_training.py", "not compiled and not other_model", rehearsed="(zero2 or resumes) and not compiled"),
    ],
    "lora-8b": [_tests("test_large.py", "8b and not nf4")],
    "chat-speed": [
        _benchmark("--recipe chat-small --batch 64 --alone --profile", "--recipe chat-small --batch 1 --alone"),
        _benchmark("--recipe chat-small --batch 64 --shared-persona"),
        _benchmark("--recipe chat-medium --batch 64 --alone --profile"),
    ],
    "edu-speed": [
        _benchmark(
            "--recipe bob-large --batch 64 --baseline-precision bf16 --sequential",
            "--recipe bob-tiny --batch 2 --sequential --profile",
        ),
        _benchmark("--recipe bob-large --batch 256 --alone --profile"),
    ],
    "3b": [_tests("test_large.py", "3b", rehearsed="3b and nf4")],
    "baselines": [_tests("test_training.py", "other_model", rehearsed="other_model and lstm-cvae")],
    "compile": [
        _tests("test_training.py", "compiled", rehearsed="compiled and zero0"),
        _benchmark("--recipe bob-large --batch 64 --alone --profile train.compile=true"),
    ],
    "host-speed": [_benchmark("--host")],
}
