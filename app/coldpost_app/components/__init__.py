"""The few controls that Panel lacks. They set text with textContent, so it never becomes markup."""
