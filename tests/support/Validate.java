import com.pixelmed.dicom.AttributeList;
import com.pixelmed.validate.DicomSRValidator;

/** PixelMed's validator takes long to start, so this starts it once. A form feed ends each file's findings. */
public class Validate {
    public static void main(String[] files) throws Exception {
        DicomSRValidator validator = new DicomSRValidator();
        for (String file : files) {
            AttributeList attributes = new AttributeList();
            attributes.read(file);
            System.out.print(validator.validate(attributes) + "\f");
        }
    }
}
