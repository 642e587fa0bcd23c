from .mask_file import MaskFile as MaskFile
from .reading import read_mask as read_mask
from .values import AmbiguousMask as AmbiguousMask
