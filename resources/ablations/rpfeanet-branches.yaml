title: RPFeaNet's prompt branches (Table 8 of its paper)
recipe: rpfeanet-paper
metrics: [dice, iou, assd]
variants:
  LFE + PPTB + PPSB: {}
  PPTB + PPSB: {settings: {lfe: false}}
  LFE + PPSB: {settings: {pptb: false}}
  LFE + PPTB: {settings: {ppsb: false}}
  PPSB: {settings: {lfe: false, pptb: false}}
  PPTB: {settings: {lfe: false, ppsb: false}}
  LFE: {settings: {pptb: false, ppsb: false}}
