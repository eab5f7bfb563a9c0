"""Trains LoRA adapters with TRL and PEFT, and asks a local model to choose. Only this module needs PyTorch."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, set_seed
from transformers.trainer_utils import get_last_checkpoint
from trl import SFTConfig, SFTTrainer

from rca.model.errors import BadInput, Unavailable
from rca.training.evaluation.exercises import CHOICE, Exercise, Recipe

_STEPS_BETWEEN_CHECKPOINTS = 10
_LONGEST_REPLY = 256


class LocalModel:
    """The base model, or the base with a trained adapter, on a GPU if there is one."""

    def __init__(self, recipe: Recipe, adapter: Path | None = None) -> None:
        self._recipe = recipe
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        dtype = torch.bfloat16 if recipe.bfloat16 else torch.float32
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(recipe.model, padding_side="left")
            self._model: Any = AutoModelForCausalLM.from_pretrained(recipe.model, dtype=dtype, device_map=device)
        except (OSError, ValueError) as error:
            raise Unavailable(
                f"The model {recipe.model} cannot be loaded ({error}). Check its name and the network."
            ) from error
        if not self._tokenizer.chat_template:
            raise BadInput(f"The model {recipe.model} has no chat template. Choose one that is tuned for chat.")
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        # A model's own settings may sample, or penalise a name for standing in the prompt.
        self._model.generation_config = GenerationConfig(
            eos_token_id=self._tokenizer.eos_token_id, pad_token_id=self._tokenizer.pad_token_id
        )
        if adapter:
            self._model = PeftModel.from_pretrained(self._model, adapter).merge_and_unload()

    def train(self, lessons: Sequence[tuple[Exercise, str]], adapter: Path) -> None:
        """Learn each exercise's reply, going on from the last checkpoint if there is one."""
        rows = []
        for exercise, reply in lessons:
            prompt, said = self._prompt(exercise), [*self._encode(reply), self._tokenizer.eos_token_id]
            rows.append({"input_ids": prompt + said, "labels": [-100] * len(prompt) + said})
        recipe, checkpoints = self._recipe, adapter.with_name("checkpoints")
        on_cpu = self._model.device.type == "cpu"
        # The adapter's first weights are drawn before the trainer sets the seed.
        set_seed(recipe.seed)
        trainer = SFTTrainer(
            self._model,
            SFTConfig(
                str(checkpoints),
                max_steps=recipe.steps,
                per_device_train_batch_size=1,
                gradient_accumulation_steps=recipe.batch_size,
                learning_rate=recipe.learning_rate,
                warmup_steps=recipe.steps // 10,
                seed=recipe.seed,
                bf16=recipe.bfloat16,
                use_cpu=on_cpu,
                activation_checkpointing=not on_cpu,
                max_length=None,
                save_steps=_STEPS_BETWEEN_CHECKPOINTS,
                save_total_limit=2,
                report_to="none",
            ),
            train_dataset=Dataset.from_list(rows),
            processing_class=self._tokenizer,
            peft_config=LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM"),
        )
        trainer.train(resume_from_checkpoint=get_last_checkpoint(checkpoints))
        trainer.model.save_pretrained(checkpoints / "final")
        (checkpoints / "final").rename(adapter)
        shutil.rmtree(checkpoints)

    def choose(self, exercises: Sequence[Exercise], opening: str) -> list[str]:
        """Go on from the opening of a reply, and return the name that follows CHOICE.

        The name is spelled by the likeliest token that some option allows, until one option is left. No probabilities
        are multiplied, so a long name is at no disadvantage.
        """
        prompts = [self._prompt(one) + self._encode(opening) for one in exercises]
        batch = self._tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(self._model.device)
        replies = [opening] * len(exercises)
        skipped = len(self._encode(CHOICE))
        left = [{name: self._encode(f"{CHOICE}{name}`.")[skipped:] for name in one.names} for one in exercises]
        start = batch["input_ids"].shape[1]

        def steer(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            for row, written in enumerate(tokens[:, start:].tolist()):
                if CHOICE not in replies[row]:
                    replies[row] = opening + self._tokenizer.decode(written, skip_special_tokens=True)
                if CHOICE in replies[row] and len(left[row]) > 1:
                    allowed = sorted({spelling[0] for spelling in left[row].values()})
                    token = allowed[int(scores[row, allowed].argmax())]
                    left[row] = {name: spelling[1:] for name, spelling in left[row].items() if spelling[0] == token}
                    scores[row, token if len(left[row]) > 1 else self._tokenizer.eos_token_id] = torch.inf
            return scores

        self._model.generate(**batch, max_new_tokens=_LONGEST_REPLY, logits_processor=[steer])
        # A reply that ended or ran on without a choice is made to give one.
        return [
            next(iter(names)) if len(names) == 1 else self.choose([one], f"{reply.split(CHOICE)[0]}\n{CHOICE}")[0]
            for one, names, reply in zip(exercises, left, replies, strict=True)
        ]

    def _prompt(self, exercise: Exercise) -> list[int]:
        messages = [{"role": "system", "content": "Choose a tool."}, {"role": "user", "content": exercise.prompt}]
        return self._encode(
            self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        )

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))
