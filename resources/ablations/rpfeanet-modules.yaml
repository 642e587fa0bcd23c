title: RPFeaNet's modules (Tables 6 and 7 of its paper)
recipe: rpfeanet-paper
metrics: [dice, iou, assd]
variants:
  PPGM + HPGFIM + DSFD: {}
  HPGFIM + DSFD: {settings: {ppgm: false}}
  PPGM + DSFD: {settings: {hpgfim: false}}
  PPGM + HPGFIM: {settings: {dsfd: false}}
  DSFD: {settings: {ppgm: false, hpgfim: false}}
  HPGFIM: {settings: {ppgm: false, dsfd: false}}
  PPGM: {settings: {hpgfim: false, dsfd: false}}
