# Public sets with a committed split list, <name>.csv, beside this file.
kvasir-seg:
  title: Kvasir-SEG
  classes: [polyp]
  credit: 'Jha et al., "Kvasir-SEG: A Segmented Polyp Dataset", MMM 2020'
  terms: Research and education; commercial use needs written permission
cvc-clinicdb:
  title: CVC-ClinicDB
  classes: [polyp]
  credit: >-
    Bernal et al., Comput. Med. Imaging Graph. 43, 2015; images from Hospital Clinic, Barcelona;
    masks from the Computer Vision Center, Barcelona
  terms: Research and education; no commercial use
glas:
  title: GlaS
  classes: [gland]
  credit: Sirinukunwattana et al., arXiv:1603.00275; Sirinukunwattana, Snead and Rajpoot, IEEE TMI 2015
  terms: Research only; no commercial use (as quoted by a third party)
hc18:
  title: HC18
  classes: [fetal head]
  credit: van den Heuvel, de Bruijn, de Korte and van Ginneken, 2018, doi:10.5281/zenodo.1327317
  terms: CC BY 4.0 (as quoted by a third party)
ddti:
  title: DDTI
  classes: [thyroid nodule]
  credit: Pedraza et al., "An open access thyroid ultrasound image database", SPIE 9287, 2015
  terms: Described as open access; the licence is not verified
isic2017:
  title: ISIC 2017
  classes: [skin lesion]
  credit: Codella et al., arXiv:1710.05006
  terms: CC0 (as quoted by a third party)
camus:
  title: CAMUS
  classes: [left ventricle, myocardium, left atrium]
  credit: Leclerc et al., IEEE TMI 38(9), 2019, doi:10.1109/TMI.2019.2900516
  terms: CC BY-NC-SA 4.0; non-commercial research only
polypgen:
  title: PolypGen
  classes: [polyp]
  credit: Ali et al., Sci. Data 10:75, 2023
  terms: CC BY 4.0 (not read on the owner's page)
busi:
  title: BUSI
  classes: [breast lesion]
  credit: Al-Dhabyani et al., Data in Brief 28, 2020
  terms: Open, with citation (not read on the owner's page)
