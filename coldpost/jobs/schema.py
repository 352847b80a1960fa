"""The stored format, apart from the working classes: by class name, which keys stand for which attributes.

To rename an attribute, give its key in `attributes`, and no stored run changes. An attribute without a key is not
stored. A new key needs a default in its class, and a new format number once a release has lacked it. Named tuples are
stored as lists, an operator as its `kind` and its arguments, and a notice as its `code` and `sentence`.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Keys:
    names: str
    attributes: dict[str, str] = field(default_factory=dict)
    """Each attribute's name by its key, where the two differ."""
    retired: tuple[str, ...] = ()
    """Keys of earlier formats that nothing reads."""

    @property
    def by_attribute(self) -> dict[str, str]:
        return {self.attributes.get(key, key): key for key in self.names.split()}


SCHEMA: dict[str, Keys] = {
    "Denoising": Keys("problem settings origin"),
    "Problem": Keys("image noise reference region held_out hints operator prior warnings", retired=("lends", "draws")),
    "Image": Keys(
        "pixels limits depth name format inverted slope intercept units window padding frame frames notices extent "
        "header tone resolution imagej size region added_noise smear table nonlinearity"
    ),
    "Resolution": Keys("down across unit"),
    "Noise": Keys("levels deviations correlation floor ceiling spectrum gains stripes doubts unexplained"),
    "Hints": Keys("level correlation flat repeat"),
    "Settings": Keys(
        "preset method objective temperature prior_scale dropout step_noise weight_decay iterations seed defects "
        "earlier neighbours"
    ),
    "Stage": Keys("steps values"),
    "Posterior": Keys("weights settings progress"),
    "Weights": Keys("offset spread"),
    "Progress": Keys("iterations steps scores seconds likelihoods divergences"),
    "Result": Keys(
        "mean std epistemic aleatoric settings noise score_name progress device warnings prior noisy strength "
        "operator classical posterior notices is_predicted neighbours display",
        attributes={"posterior": "weights"},
        retired=("draws",),
    ),
    "Neighbour": Keys("offset noise slope intercept"),
    "Display": Keys("slope intercept units inverted window tone spacing pixel_ratio flips sides"),
    "PriorId": Keys("name digest"),
    "SeriesDenoising": Keys("series digest index problem settings prior"),
    "Series": Keys("files length name size array counts"),
    "SeriesFile": Keys("name path data"),
    "SeriesResult": Keys("folder length digest region hints keys posterior done", retired=("draws",)),
    "Key": Keys("index noise slope intercept darkest brightest grain"),
    "Learning": Keys("collection settings"),
    "Collection": Keys("training held_out noises pattern facts"),
    "CollectionFacts": Keys("images used shape units levels correlations has_references digest"),
    "LearntPrior": Keys("mean pattern noises learnt_from gain settings progress"),
    "Search": Keys("problems settings search box"),
    "SearchSettings": Keys("acquisition steps"),
    "Study": Keys(
        "axes acquisition score_name published trials surfaces repeats from_defaults doubts regions is_settled result"
    ),
    "Axis": Keys("name low high"),
    "Trial": Keys("number step values state score progress role warnings is_shared is_short parent"),
    "Surface": Keys("mean deviation acquisition"),
    "Comparison": Keys("problem variants seeds others"),
    "Table": Keys("entries peers others"),
    "Other": Keys("name pixels warnings"),
    "Entry": Keys("label settings progress scores diverged result"),
    "Scores": Keys("psnr ssim calibration coverage ranking"),
    "CalibrationDiagram": Keys("variance squared_error share"),
    "Request": Keys(
        "image operator reference flat repeat region settings prior size add_noise noise_level noise_correlation "
        "reference_units"
    ),
    "Packed": Keys("text arrays"),
    # A page of the dashboard, as it was when the run started.
    "Bookmark": Keys("setup earlier"),
    "Card": Keys("run_id kind number input_key yardstick settings shown progress upload_key prior_key"),
    "Setup": Keys("source region settings set_aside prior_is_chosen search box lineup learnt"),
    "NamedPrior": Keys("name prior"),
    "Lineup": Keys("vary methods pairs presets seeds"),
    "Source": Keys(
        "sample upload size mode added_noise reference reference_units noise_from flat repeat noise_level "
        "noise_correlation task other",
        attributes={"added_noise": "add_noise"},
    ),
    "File": Keys("image uploaded chosen index left_out unstored kept_as"),
    "Task": Keys("kind mask strokes factor blur angles centre views fan sense mend skip"),
    "Stroke": Keys("points width erases mask"),
}
