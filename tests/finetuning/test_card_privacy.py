"""A model directory is passed on, so it must not name the user's directories."""

import shutil

from support.blob_studies import add_corrected_cases

import freqseg


def test_fine_tuned_model_omits_the_study_and_recipe_directory_names(
    tmp_path, tiny_model, tiny_recipe
):
    study = freqseg.open_study(tmp_path / "Doe_Jane_19700101", create=True)
    add_corrected_cases(study, 2, 1, 2)
    recipe = shutil.copy(tiny_recipe, study.directory)
    output_directory = tmp_path / "fine-tuned"
    freqseg.fine_tune(study, tiny_model, output_directory, recipe=str(recipe), minutes=0.001)
    assert freqseg.load_model(output_directory).card.data[-1].images == 2
    for path in output_directory.iterdir():
        assert b"Doe_Jane" not in path.read_bytes(), path.name
