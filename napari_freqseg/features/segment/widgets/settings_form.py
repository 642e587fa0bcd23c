"""A form generated from a settings model."""

from typing import Any

from magicgui.widgets import Container, create_widget
from psygnal import EventedModel


def create_settings_form(settings: EventedModel) -> Container:
    """Return one widget per field of `settings`, with the field's title and description."""
    form: Container = Container()
    form.margins = (0, 0, 0, 0)
    for name, field in type(settings).model_fields.items():
        widget: Any = create_widget(
            getattr(settings, name),
            field.annotation,
            name,
            label=field.title,
            options={"tooltip": field.description},
        )
        widget.changed.connect(lambda value, name=name: setattr(settings, name, value))
        form.append(widget)
    return form
