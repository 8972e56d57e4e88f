"""BCT-CLIP (Zhuo, Luo, Xue and Shen, "Beyond Class Tokens"). Equation numbers are the paper's."""
