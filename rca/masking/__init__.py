"""Masks credentials before anything is stored, and personal data in whatever leaves."""

from rca.masking.personal import mask_personal
from rca.masking.structure import is_masked_number, mask_credentials, stored_user_id
from rca.masking.text import CREDENTIAL_HINT, compile_hint

__all__ = ["CREDENTIAL_HINT", "compile_hint", "is_masked_number", "mask_credentials", "mask_personal", "stored_user_id"]
