name: napari-freqseg
display_name: FreqSeg
categories: [Annotation, Segmentation]
contributions:
  commands:
    - id: napari-freqseg.segment
      title: Segment images
      python_name: napari_freqseg.contributions.segment_dock:SegmentWidget
    - id: napari-freqseg.review
      title: Review masks
      python_name: napari_freqseg.contributions.review_dock:ReviewWidget
    - id: napari-freqseg.correct
      title: Correct masks
      python_name: napari_freqseg.contributions.correct_dock:CorrectWidget
    - id: napari-freqseg.frequency
      title: Inspect frequencies
      python_name: napari_freqseg.contributions.frequency_dock:FrequencyWidget
    - id: napari-freqseg.train
      title: Split, export and fine-tune
      python_name: napari_freqseg.contributions.train_dock:TrainWidget
    - id: napari-freqseg.sample_glands
      title: Colon glands
      python_name: napari_freqseg.samples:load_colon_glands
    - id: napari-freqseg.sample_phantom
      title: Head phantom
      python_name: napari_freqseg.samples:load_head_phantom
    - id: napari-freqseg.sample_occlusion
      title: Occlusion scene
      python_name: napari_freqseg.samples:load_occlusion_scene
    - id: napari-freqseg.read
      title: Open medical images
      python_name: napari_freqseg.contributions.reader:get_reader
    - id: napari-freqseg.write_mask
      title: Save a mask
      python_name: napari_freqseg.contributions.writer:write_mask_layer
  readers:
    - command: napari-freqseg.read
      filename_patterns: [
        # freqseg.images.IMAGE_EXTENSIONS
        "*.asf", "*.avi", "*.avif", "*.bif", "*.bmp", "*.btf", "*.czi", "*.dcm", "*.dicom", "*.gif",
        "*.heic", "*.heif", "*.ima", "*.jfif", "*.jpe", "*.jpeg", "*.jpg", "*.m2ts", "*.m2v",
        "*.m4v", "*.mha", "*.mhd", "*.mkv", "*.mov", "*.mp4", "*.mpeg", "*.mpg", "*.mrxs", "*.mts",
        "*.ndpi", "*.nhdr", "*.nii", "*.nii.gz", "*.nrrd", "*.pgm", "*.png", "*.ppm", "*.scn",
        "*.svs", "*.svslide", "*.tif", "*.tiff", "*.ts", "*.vms", "*.vmu", "*.vob", "*.webm",
        "*.webp", "*.wmv", "*.zarr",
        # DICOM files without an extension: no dot in the name or its last 8 characters, or a UID.
        "[!.]", "[!.][!.]", "[!.][!.][!.]", "[!.][!.][!.][!.]", "[!.][!.][!.][!.][!.]",
        "[!.][!.][!.][!.][!.][!.]", "[!.][!.][!.][!.][!.][!.][!.]",
        "*[!.][!.][!.][!.][!.][!.][!.][!.]", "*.[0-9]", "*.[0-9][0-9]", "*.[0-9][0-9][0-9]",
        "*[0-9][0-9][0-9][0-9]",
      ]
      accepts_directories: true
  writers:
    - command: napari-freqseg.write_mask
      display_name: Mask as PNG, TIFF, NIfTI or OME-Zarr
      layer_types: [labels]
      # The first is appended to a name without an extension, and equals napari's default.
      filename_extensions: [.tif, .tiff, .png, .nii, .nii.gz, .zarr]
  widgets:
    - command: napari-freqseg.segment
      display_name: Segment
    - command: napari-freqseg.review
      display_name: Review
    - command: napari-freqseg.correct
      display_name: Correct
    - command: napari-freqseg.frequency
      display_name: Frequency
    - command: napari-freqseg.train
      display_name: Train
  sample_data:
    - command: napari-freqseg.sample_glands
      key: colon-glands
      display_name: Colon glands
    - command: napari-freqseg.sample_phantom
      key: head-phantom
      display_name: Ultrasound head phantom, 175 mm
    - command: napari-freqseg.sample_occlusion
      key: occlusion-scene
      display_name: Occlusion scene
