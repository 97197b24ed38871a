"""`msgqa demo`: the Gradio app, on this machine or as a Space."""

from argparse import Namespace
from html import escape

from ..msg_limits import UnusableInputError
from ..msg_pipeline import QuestionSummarizationPipeline
from .loading import load_pipeline
from .samples import SAMPLES
from .view import explain

try:
    import gradio
except ModuleNotFoundError:
    raise ValueError('The demo needs Gradio. In your clone of the project, run: pip install ".[demo]"') from None

_NOTICE = '<p role="{role}" style="padding: 1rem 1.2rem; border: 1px {line}; border-radius: 10px">{text}</p>'
_PROMPT = _NOTICE.format(role="status", line="dashed #8c959f", text="Ask a question, or click an example.")


def build_demo(ask: QuestionSummarizationPipeline) -> gradio.Blocks:
    def answer(question: str, document: str) -> str:
        try:
            return explain(ask, question, document)._repr_html_()
        except UnusableInputError as error:
            return _NOTICE.format(role="alert", line="solid #d55e00", text=escape(str(error)))

    with gradio.Blocks(title="MSG: answers with evidence", analytics_enabled=False) as demo:
        gradio.Markdown("# MSG\nAsk a question about a document. See the answer, and the sentences that justify it.")
        with gradio.Row():
            with gradio.Column(scale=2):
                question = gradio.Textbox(label="Question")
                document = gradio.Textbox(label="Document", placeholder="Paste an abstract", lines=13, max_lines=13)
                button = gradio.Button("Answer", variant="primary")
                examples = gradio.Examples(
                    [list(sample) for sample in SAMPLES],
                    [question, document],
                    label="Examples (invented studies)",
                    example_labels=["A daily walk and sleep", "Night shifts and vitamin D", "Text reminders"],
                    cache_examples=False,
                )
            with gradio.Column(scale=3):
                view = gradio.HTML(_PROMPT, padding=False)
        gradio.on(
            [button.click, question.submit],
            answer,
            [question, document],
            view,
            api_name="answer",
            concurrency_id="model",
        )
        examples.load_input_event.then(
            answer, [question, document], view, api_visibility="private", concurrency_id="model"
        )
    return demo


def launch(demo: gradio.Blocks, **options: object) -> None:
    """Start the app with system fonts, so that the browser fetches none."""
    theme = gradio.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"])
    demo.launch(
        theme=theme,
        css=".html-container { padding: 0 !important }",
        share=False,
        ssr_mode=False,
        footer_links=[],
        **options,
    )


def run(arguments: Namespace) -> None:
    launch(build_demo(load_pipeline(arguments)), server_name="127.0.0.1", server_port=arguments.port)
