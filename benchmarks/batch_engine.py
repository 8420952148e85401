"""A GGUF model on OpenVINO's continuous batching, for `model_server.py`."""

import contextlib
import secrets
import tempfile
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import openvino_genai as genai

# More than this in a step gains nothing, and only fills the cache.
CALLS_AT_ONCE = 48
NEW_PROMPTS_AT_ONCE = 6


def prepare(gguf: Path, folder: Path) -> None:
    """Save the model with each row's weights rounded to 8 bits, which multiplies faster."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch = Path(name)
        # OpenVINO saves what it reads beside the file.
        (link := scratch / "model.gguf").symlink_to(gguf.resolve())
        options = {"enable_save_ov_model": True}
        genai.ContinuousBatchingPipeline(link, genai.SchedulerConfig(), "CPU", options)
        model = ov.Core().read_model(scratch / "openvino_model.xml")
        for node in model.get_ordered_ops():
            if node.get_type_name() == "MatMul" and node.get_input_partial_shape(1).is_static:
                weights = _evaluate(node.input_value(1).get_node())
                node.input(1).replace_source_output(_eight_bits(weights))
        ov.save_model(model, scratch / "done" / "openvino_model.xml", compress_to_fp16=False)
        (scratch / "done").rename(folder)


def _evaluate(node: ov.Node) -> np.ndarray:
    inputs = [_evaluate(each.get_node()) for each in node.input_values()]
    match node.get_type_name():
        case "Constant" if node.get_element_type() == ov.Type.u4:
            pairs = node.data.view(np.uint8)
            values = np.stack([pairs & 15, pairs >> 4], axis=-1)
        case "Constant":
            values = node.data
        case "Convert" | "Reshape":
            values = inputs[0]
        case "Multiply":
            values = inputs[0] * inputs[1]
        case "Subtract":
            values = inputs[0] - inputs[1]
        case other:
            raise ValueError(f"Unexpected {other} among the weights.")
    return values.astype(np.float32, copy=False).reshape(list(node.shape))


def _eight_bits(weights: np.ndarray) -> ov.Output:
    scale = (np.abs(weights).max(axis=1, keepdims=True) / 127).clip(1e-8)
    stored = ops.convert(ops.constant((np.rint(weights / scale) + 128).astype(np.uint8)), "f32")
    zero = ops.convert(ops.constant(np.full(scale.shape, 128, np.uint8)), "f32")
    return ops.multiply(ops.subtract(stored, zero), ops.constant(scale)).output(0)


@dataclass(eq=False)
class Job:
    """A call. It comes back with its tokens and either a finish reason or an error."""

    id: int
    prompt: tuple[int, ...]
    max_tokens: int
    temperature: float
    stops: list[str]
    json_schema: str | None
    tokens: list[int] = field(default_factory=list)
    finish_reason: str | None = None
    error: str | None = None


def serve(pipe: Connection, gguf: Path, folder: Path, threads: int, cache_gb: int) -> None:
    """Run jobs until the pipe closes. A step holds the GIL, so this needs its own process."""
    engine = _Engine(pipe, genai.Tokenizer(gguf), folder, threads, cache_gb)
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        engine.run()


class _Engine:
    def __init__(
        self,
        pipe: Connection,
        tokenizer: genai.Tokenizer,
        folder: Path,
        threads: int,
        cache_gb: int,
    ) -> None:
        scheduler = genai.SchedulerConfig()
        scheduler.cache_size = cache_gb
        scheduler.max_num_batched_tokens = 256
        scheduler.enable_prefix_caching = True
        self._pipeline = genai.ContinuousBatchingPipeline(
            folder,
            tokenizer,
            scheduler,
            "CPU",
            INFERENCE_NUM_THREADS=threads,
            INFERENCE_PRECISION_HINT="f32",
            # Larger groups are no faster, and one scale a token ruins SmolLM2.
            DYNAMIC_QUANTIZATION_GROUP_SIZE="128",
            ENABLE_CPU_PINNING=False,
        )
        self._pipe = pipe
        self._end_token = tokenizer.get_eos_token_id()
        self._waiting: list[Job] = []
        self._running: dict[Job, genai.GenerationHandle] = {}

    def run(self) -> None:
        while True:
            while self._pipe.poll() or not (self._waiting or self._running):
                self._waiting.append(self._pipe.recv())
            self._admit()
            if self._running:
                self._pipeline.step()
                self._collect()

    def _admit(self) -> None:
        # A prompt is looked up in the cache only when added. So jobs are added no faster than
        # their prompts are read, and a repeat waits until the first of its kind is cached.
        cached = {job.prompt for job in self._running if job.tokens}
        reading = {job.prompt for job in self._running} - cached
        for job in list(self._waiting):
            if len(self._running) >= CALLS_AT_ONCE:
                return
            if job.prompt not in cached:
                if job.prompt in reading or len(reading) >= NEW_PROMPTS_AT_ONCE:
                    continue
                reading.add(job.prompt)
            self._waiting.remove(job)
            prompt = ov.Tensor(np.array([job.prompt], dtype=np.int64))
            try:
                self._running[job] = self._pipeline.add_request(job.id, prompt, self._config(job))
            except RuntimeError as error:
                job.error = str(error)
                self._pipe.send(job)

    def _config(self, job: Job) -> genai.GenerationConfig:
        config = genai.GenerationConfig(max_new_tokens=job.max_tokens, eos_token_id=self._end_token)
        if job.temperature:
            config.do_sample = True
            config.temperature = job.temperature
            config.rng_seed = secrets.randbits(31)
        config.stop_strings = set(job.stops)
        config.include_stop_str_in_output = True
        if job.json_schema:
            config.structured_output_config = genai.StructuredOutputConfig(
                json_schema=job.json_schema
            )
        return config

    def _collect(self) -> None:
        for job, handle in list(self._running.items()):
            while handle.can_read():
                for output in handle.read().values():
                    job.tokens += output.generated_ids
                    cut = output.finish_reason == genai.GenerationFinishReason.LENGTH
                    job.finish_reason = "length" if cut else "stop"
            if (status := handle.get_status()) == genai.GenerationStatus.RUNNING:
                continue
            if status != genai.GenerationStatus.FINISHED:
                job.error = f"The engine dropped the call: {status}."
            del self._running[job]
            self._pipe.send(job)
